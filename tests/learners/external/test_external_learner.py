"""The environment of a learner that owns its loop, and the example of one."""

import runpy
import threading

import numpy as np
import pytest
from conftest import CHECKOUT
from job_runs import run_job
from masked_tasks import create_masked_task
from neural_lifetimes import Corridor

import headstart as hs
from headstart.base.errors import DivergenceError
from headstart.envs.tasks import Task

pytestmark = pytest.mark.usefixtures("uncompiled_entries")


@pytest.fixture
def uncompiled_entries(monkeypatch):
    monkeypatch.setattr("headstart.jit.struct.COMPILES_ENTRIES", False)


class DoubledReward(hs.RewardTransform):
    def build(self, spaces, gamma):
        return self

    def transform_reward(self, step):
        return 2 * step.reward


def run_script(script, env, budget, directory, *components):
    """Run `script(env)` as the training loop, and return the result's tree."""

    class ScriptedModel:
        def __init__(self, env):
            self.env = env

        def learn(self):
            script(self.env)

    class ScriptedLearner(hs.ExternalLearner):
        name: str = "scripted"

        def create_model(self, env, parameters, seed):
            return ScriptedModel(env)

    prior = hs.Prior(env.get_spaces().actions)
    for component in components:
        prior = prior.with_component(component)
    job = hs.Job(Task("heldout", 0, {}, env), ScriptedLearner(gamma=0.5, epsilon=1), prior, budget, (0,))
    return run_job(job, directory)


def repeat_action(action, transitions):
    def script(env):
        while True:
            env.reset()
            transitions.append(env.step(action))
            while not any(transitions[-1][2:4]):
                transitions.append(env.step(action))

    return script


def test_skill_gives_discounted_learning_reward_and_logs_scored_steps(tmp_path):
    transitions = []
    components = (hs.MacroSet(macros=((0, 0),)), DoubledReward())
    tree = run_script(repeat_action(2, transitions), Corridor(), hs.Budget(steps=7), tmp_path, *components)
    observations, rewards, terminated, _, infos = zip(*transitions, strict=True)
    assert [observation.argmax() for observation in observations] == [2, 4, 2]
    assert rewards == (2 * (2 - 3 / 2), 2 * (0.5 + 4 / 2), 2 * (2 - 3 / 2))
    assert terminated == (False, True, False)
    assert {(info["steps"], info["discount"]) for info in infos} == {(2, 0.25)}
    assert tree["returns"].tolist() == [3.5, -0.5]
    assert tree["steps"].tolist() == [4, 3]  # the budget ends inside a skill
    assert tree["complete"].tolist() == [True, False]


def test_loop_is_unwound_after_lifetime(tmp_path):
    progress_values = []

    def script(env):
        try:
            repeat_action(1, [])(env)
        except Exception:
            progress_values.append("caught")
        finally:
            progress_values.append(env.progress)

    thread_count = threading.active_count()
    run_script(script, Corridor(), hs.Budget(steps=30), tmp_path)
    assert progress_values == [pytest.approx(1)]
    assert threading.active_count() == thread_count


def test_mask_is_exposed_and_illegal_action_is_replaced(tmp_path):
    transitions = []
    task = create_masked_task()  # it raises on an illegal action
    tree = run_script(repeat_action(0, transitions), task, 3, tmp_path, hs.MacroSet(macros=((1, 2),)))
    assert transitions[0][4]["action_mask"].tolist() == [0, 1, 1, 1]
    assert tree["complete"].all()


def test_explorer_action_is_reported(tmp_path):
    transitions = []
    explorer = hs.Weighted(probabilities=(1.0, 0.0))
    tree = run_script(repeat_action(1, transitions), Corridor(), 1, tmp_path, explorer)
    assert [transition[4]["explorer_action"] for transition in transitions] == [0] * 4
    assert tree["returns"].tolist() == [3.5]


@pytest.mark.parametrize(
    ("script", "error_type", "message"),
    [
        (lambda env: env.reset(), hs.InputError, "learn returned"),
        (lambda env: env.step(0), hs.InputError, "env.step between episodes"),
        (lambda env: [env.reset(), env.step(0), env.reset()], hs.InputError, "env.reset during an episode"),
        (lambda env: [env.reset(), env.step(7)], hs.InputError, "7 is not an action"),
        (lambda env: [env.reset(), env.step(np.nan)], DivergenceError, "not finite"),
        (lambda env: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_faulty_loop_raises(script, error_type, message, tmp_path):
    with pytest.raises(error_type, match=message):
        run_script(script, Corridor(), 2, tmp_path)


def test_reset_outside_learn_raises():
    class EagerLearner(hs.ExternalLearner):
        name: str = "eager"

        def create_model(self, env, parameters, seed):
            env.reset()

    with pytest.raises(hs.InputError, match="outside the model's learn"):
        EagerLearner().check(Corridor().get_spaces())


def test_example_learns_cartpole(tmp_path):
    learner = runpy.run_path(CHECKOUT / "examples" / "hill_climbing.py")["HillClimbing"]()
    env = hs.CartPole(max_steps=100)
    prior = hs.Prior(env.get_spaces().actions)
    returns = run_job(hs.Job(Task("heldout", 0, {}, env), learner, prior, 100, (0,)), tmp_path)["returns"]
    assert returns[0] < 15 and np.median(returns[-20::2]) > 80
