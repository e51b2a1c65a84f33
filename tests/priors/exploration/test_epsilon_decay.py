"""The explorer's epsilon schedule under each kind of budget."""

import pytest

import headstart as hs
from headstart.base.budget import UNLIMITED, Budget
from headstart.base.seeding import make_rng
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime
from headstart.priors.exploration.advice import ScheduledExplorer


@pytest.mark.parametrize("max_steps", [2, 50])
@pytest.mark.parametrize("budget", [Budget(steps=1000), Budget(episodes=1000)], ids=str)
def test_epsilon_decays_in_unit_of_budget(budget, max_steps):
    env = sample_task_env(hs.FourRooms(max_steps=max_steps), 0)
    prior = hs.Prior(env.get_spaces().actions, explorer=ScheduledExplorer())
    lifetime = Lifetime.create(env, hs.QLearning(), prior, budget, make_rng())
    lifetime.run_steps(402, UNLIMITED)
    decay_count = 200 if budget.steps else lifetime.episode_count - 1
    assert lifetime.exploration_policy.epsilon == pytest.approx(0.8 * 0.995**decay_count)
