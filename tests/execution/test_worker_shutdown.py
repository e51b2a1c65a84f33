"""Worker processes close a user's environment before they are killed."""

import signal

import pytest
from conftest import wait_until

ENV_SOURCE = """
import os
import pathlib
import gymnasium

class MarkerEnv(gymnasium.Env):
    '''Has a marker file from its 2,000th step, which only a lifetime reaches, until it is closed.'''

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    step_count = 0

    def reset(self, *, seed=None, options=None):
        return self.observation_space.low, {}

    def step(self, action):
        self.step_count += 1
        if self.step_count == 2000:
            pathlib.Path(f"{os.getpid()}.open").touch()
        return self.observation_space.low, 0.0, False, False, {}

    def close(self):
        if self.step_count >= 2000:
            pathlib.Path(f"{os.getpid()}.open").unlink(missing_ok=True)

gymnasium.register("Marker-v0", MarkerEnv, max_episode_steps=50)
"""


@pytest.mark.parametrize(
    "overrides",
    [("learner=reinforce", "jobs=2"), ("learner=a3c", "learner.workers=2", "jobs=1")],
    ids=["process pool", "hogwild"],
)
def test_interrupt_closes_environments_in_workers(overrides, command):
    def list_open_markers():
        return list(command.cwd.glob("*.open"))

    (command.cwd / "marker.py").write_text(ENV_SOURCE)
    arguments = ("env=gymnasium", "env.id=marker:Marker-v0", "method=none", "budget=smoke", "out=run")
    process = command.start_process(*arguments, "eval.episodes=1000000", *overrides)
    try:
        wait_until(lambda: len(list_open_markers()) == 2 or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    finally:
        process.kill()
    assert not list_open_markers()
