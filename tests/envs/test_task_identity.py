"""Held-out tasks are never trained on, and every step that a method takes is counted."""

import copy
import random

import gymnasium
import numpy as np
import pytest
from conftest import CHECKOUT

import headstart as hs
from headstart.envs.behavior import TaskBehavior

SMOKE_SETTINGS = {"budget": "smoke", "jobs": 1}


class CorridorEnv(gymnasium.Env):
    """`variant` selects one of `goal_count` goals, which is not observable."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, variant=0, goal_count=6, distance=1):
        self.variant = variant
        self.goal = distance + variant % goal_count
        self.observation_space = gymnasium.spaces.Discrete(1000)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return 0, {}

    def step(self, action):
        self.position = max(self.position + 2 * action - 1, 0)
        return self.position, float(self.position == self.goal), self.position == self.goal, False, {}


gymnasium.register("IdentityCorridor-v0", CorridorEnv, max_episode_steps=30)


def create_corridor(**arguments):
    return hs.Gymnasium(id="IdentityCorridor-v0", kwargs=arguments)


def get_source_steps(run):
    return list(run.summary["arms"].values())[-1]["source_steps"]


def list_param_values(run, split, key):
    return [task["params"][key] for task in run.tasks if task["split"] == split]


def test_behavior_ignores_parameters_without_effect():
    assert TaskBehavior(create_corridor(variant=1)).is_same_task(TaskBehavior(create_corridor(variant=7)))
    open_grids = [
        hs.Gridworld(size=6, walls=0, layout=layout, start=(0, 0), goal=(3, 3)) for layout in (1, 2)
    ]
    assert TaskBehavior(open_grids[0]).is_same_task(TaskBehavior(open_grids[1]))


def test_behavior_distinguishes_goals_that_no_probe_reaches():
    first, second = (TaskBehavior(create_corridor(variant=variant, distance=500)) for variant in (1, 2))
    assert not first.is_same_task(second)


def test_sample_tasks_keeps_equal_tasks_with_different_parameters_in_one_split():
    tasks = hs.Tasks(n_source=8, n_heldout=4, vary={"kwargs.variant": {"integers": [0, 10**6]}})
    for seed in range(3):
        tasks_by_split = tasks.sample_tasks(create_corridor(), seed)
        source, heldout = (
            {task.params["kwargs.variant"] % 6 for task in tasks_by_split[split]}
            for split in ("source", "heldout")
        )
        assert not source & heldout


def test_sample_tasks_keeps_minigrid_layouts_in_one_split():
    def get_layout(task):
        env = task.env.make().unwrapped
        env.reset(seed=task.params["level"])
        return env.grid.encode().tobytes(), tuple(env.agent_pos), env.agent_dir

    tasks = hs.Tasks(n_source=12, n_heldout=20, vary={"level": {"integers": [0, 100_000]}})
    tasks_by_split = tasks.sample_tasks(hs.Gymnasium(id="MiniGrid-DoorKey-5x5-v0"), 0)
    assert not set(map(get_layout, tasks_by_split["source"])) & set(
        map(get_layout, tasks_by_split["heldout"])
    )


def test_sample_tasks_rejects_a_family_that_heldout_tasks_exhaust():
    tasks = hs.Tasks(n_source=1, n_heldout=30, vary={"kwargs.variant": {"integers": [0, 10**6]}})
    with pytest.raises(hs.InputError, match="also held out"):
        tasks.sample_tasks(create_corridor(goal_count=2), 0)


def test_summary_labels_a_heldout_set_that_equals_the_source_task():
    heldout = {"same": {}, "farther": {"kwargs.distance": {"fixed": 4}}}
    run = hs.compare(env=create_corridor(), tasks={"heldout": heldout}, method="none", **SMOKE_SETTINGS)
    assert {(task["set"], task["equals_source"]) for task in run.summary["tasks"]} == {
        ("same", True),
        ("farther", False),
    }


@pytest.mark.parametrize("key", ["prior", "demos"])
def test_heldout_tasks_avoid_the_source_tasks_of_a_loaded_input(key, tmp_path):
    settings = {
        "env": hs.Chain(length=14),
        "tasks": {"name": "random", "n_source": 5, "n_heldout": 5},
        **SMOKE_SETTINGS,
    }
    original = hs.compare(**settings, method="macros_lzw", source={"episodes": 50})
    original.export_demos(tmp_path / "demos")
    inputs = (
        {"prior": original.path} if key == "prior" else {"demos": tmp_path / "demos", "method": "macros_lzw"}
    )
    for seed in (1, 2):
        run = hs.compare(**settings, **inputs, seed=seed)
        assert not set(list_param_values(original, "source", "start")) & set(
            list_param_values(run, "heldout", "start")
        )
        source_steps = [get_source_steps(original), get_source_steps(run)]
        assert source_steps[0] == source_steps[1] > 0


def test_heldout_maps_avoid_the_source_maps_of_a_prior(real_maps, tmp_path):
    env = hs.DragonAge(maps=str(real_maps))
    tasks = hs.Tasks(n_source=10, n_heldout=10)
    trained_on = [task.describe_origin() for task in tasks.sample_tasks(env, 0)["source"]]
    source_maps = {
        record["params"].pop("map") for record in trained_on
    }  # so that only the content identifies a map

    def list_heldout_maps(records):
        return {task.params["map"] for task in tasks.sample_tasks(env, 1, trained_on=records)["heldout"]}

    assert source_maps & list_heldout_maps([])
    assert not source_maps & list_heldout_maps(trained_on)


def test_format_1_prior_gets_its_provenance_from_its_run():
    stored = hs.open_run(CHECKOUT / "tests/fixtures/format_1/run")
    env = {key: value for key, value in stored.config["env"].items() if value is not None}
    tasks = {"n_heldout": 4, "n_source": 1}
    run = hs.compare(env=env, tasks=tasks, prior=stored.path, **SMOKE_SETTINGS)
    source_params = [task["params"] for task in stored.tasks if task["split"] == "source"]
    assert [task["params"] for task in run.prior.provenance["tasks"]] == source_params
    source_steps = [get_source_steps(stored), get_source_steps(run)]
    assert source_steps[0] == source_steps[1] > 0


class DirectStepMethod(hs.Method):
    """Takes 21 steps on each task outside any lifetime, and draws from the global generators."""

    name: str = "direct_stepper"

    def extract(self, source, rng):
        for task in source.tasks:
            env = task.env.make()
            for instance in (env, env.unwrapped, copy.deepcopy(env)):
                for _ in range(7):
                    instance.reset()
                    instance.step(0)
        draws = [random.random(), float(np.random.rand()), int(env.action_space.sample())]
        return hs.Prior(source.actions, details={"draws": draws})


@pytest.mark.parametrize("env", [create_corridor(), hs.Chain()], ids=["gymnasium", "compiled"])
def test_method_steps_are_counted_and_seeded(env):
    state = random.getstate()
    runs = [hs.compare(env=env, method=DirectStepMethod(), seed=seed, **SMOKE_SETTINGS) for seed in (0, 0, 1)]
    assert runs[0].summary["arms"]["direct_stepper"]["source_steps"] == 2 * 21
    assert runs[0].prior.details == runs[1].prior.details != runs[2].prior.details
    assert random.getstate() == state
