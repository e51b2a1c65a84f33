"""Redefining code in a running interpreter, as in a notebook, invalidates its cached results."""

import subprocess
import sys

import gymnasium
import pytest

import headstart as hs

ENV_TEMPLATE = """
import gymnasium
class Toll(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete({state_count})
    action_space = gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {{}}
    def step(self, action):
        return {state_count} - 1, {reward}, True, False, {{}}
gymnasium.register("Toll-v0", Toll)
"""
COMPARE_CELL = """
import headstart as hs
run = hs.compare(
    env={"name": "gymnasium", "id": "Toll-v0"}, method="none", budget="smoke", jobs=1,
    out="run", report={"figures": False},
)
print(run.metrics["none"]["mean_return"])
"""
PART_TEMPLATE = """
from headstart.jit import part
@part
class Constant:
    x: int = 0
    def get_value(self):
        return {}
"""
ENTRY_POINT_CELL = """
from headstart.jit import entry_point
@entry_point
def read_value(constant):
    return constant.get_value()
"""


def run_cells(directory, *sources):
    """Execute `sources` like notebook cells, in a module without a file, and return the outputs values."""
    script = f"for _n, _cell in enumerate({sources!r}): globals()[f'_i{{_n}}'] = _cell; exec(_cell)"
    return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=directory, text=True).split()


def test_redefined_environment_invalidates_results(tmp_path):
    original = ENV_TEMPLATE.format(state_count=2, reward="PRICE")
    redefined = ENV_TEMPLATE.format(state_count=5, reward="-PRICE")
    outputs = run_cells(
        tmp_path, "PRICE = 1", original, COMPARE_CELL, redefined, COMPARE_CELL, "PRICE = 3", COMPARE_CELL
    )
    assert outputs == ["1.0", "-1.0", "-3.0"]


def test_edited_module_invalidates_results_after_reload(tmp_path):
    (tmp_path / "toll.py").write_text(ENV_TEMPLATE.format(state_count=2, reward=1))
    edit_cell = f"open('toll.py', 'w').write({ENV_TEMPLATE.format(state_count=2, reward=2)!r})"
    reload = "import importlib; importlib.reload(toll)"
    assert run_cells(
        tmp_path, "import toll", COMPARE_CELL, edit_cell, COMPARE_CELL, reload, COMPARE_CELL
    ) == ["1.0", "1.0", "2.0"]


def test_redefined_part_is_recompiled(tmp_path):
    call_cell = "print(read_value(Constant()))"
    assert run_cells(
        tmp_path, ENTRY_POINT_CELL, PART_TEMPLATE.format(1), call_cell, PART_TEMPLATE.format(2), call_cell
    ) == ["1", "2"]


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_reregistered_id_invalidates_results(tmp_path):
    def get_best_return_and_state_count(map_row):
        arguments = {"desc": [map_row], "is_slippery": False}
        gymnasium.register("Pond-v0", "gymnasium.envs.toy_text:FrozenLakeEnv", kwargs=arguments)
        env = hs.Gymnasium(id="Pond-v0", max_steps=50)
        run = hs.compare(env=env, method="none", budget="smoke", jobs=1, out=tmp_path)
        return run.summary["tasks"][0]["best_return"], run.make_env().observation_space.n

    assert [get_best_return_and_state_count("SG"), get_best_return_and_state_count("SHG")] == [(1, 2), (0, 3)]


def test_notebook_wrapper_runs_with_multiple_workers(tmp_path):
    wrapper = "class DoubledReward(gymnasium.RewardWrapper):\n    def reward(self, reward): return 2 * reward"
    compare = COMPARE_CELL.replace("jobs=1", 'jobs=2, **{"env.wrappers": ["__main__:DoubledReward"]}')
    assert run_cells(tmp_path, ENV_TEMPLATE.format(state_count=2, reward=1), wrapper, compare) == ["2.0"]


def test_a3c_rejects_notebook_wrapper_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr("__main__.IdentityWrapper", gymnasium.Wrapper, raising=False)
    env = hs.Gymnasium(id="CartPole-v1", wrappers=["__main__:IdentityWrapper"])
    with pytest.raises(hs.InputError, match=r"Move it into a module, or use learner\.workers=1"):
        hs.compare(env=env, learner=hs.A3C(workers=2), method="none", budget="smoke", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    run = hs.compare(env=env, learner=hs.A3C(workers=1), method="none", budget="smoke")
    assert run.metrics["none"]["mean_return"] > 0
