"""The geometry of the resized hopper and ant."""

import numpy as np
import pytest
from env_rollouts import run_episode

from headstart import Ant, Hopper


@pytest.mark.parametrize("scale", [0.5, 2])
def test_resized_hopper_is_connected_and_starts_upright(scale):
    env = Hopper(torso=scale, thigh=scale, shin=1 / scale, foot=scale).make()
    assert len(run_episode(env, lambda _: np.zeros(3), max_steps=30)) == 30
    env.set_state(env.init_qpos, env.init_qvel)
    # The lower (-1) or upper (1) end of each capsule is at the height of a joint.
    capsule_ends = [
        ("torso", -1, "thigh"),
        ("thigh", 1, "thigh"),
        ("thigh", -1, "leg"),
        ("leg", 1, "leg"),
        ("leg", -1, "foot"),
    ]
    for geom, sign, joint in capsule_ends:
        end_height = env.data.geom(f"{geom}_geom").xpos[2] + sign * env.model.geom(f"{geom}_geom").size[1]
        assert end_height == pytest.approx(env.data.joint(f"{joint}_joint").xanchor[2])
    assert env.data.geom("foot_geom").xpos[2] == pytest.approx(0.1)


@pytest.mark.parametrize("scale", [0.5, 2])
def test_resized_ant_starts_in_healthy_range(scale):
    for task in (Ant(shin=scale), Ant(torso=scale, thigh=scale)):
        assert len(run_episode(task.make(), lambda _: np.zeros(8), max_steps=60)) == 60
