import numpy as np
import pytest
from tabular_lifetimes import create_lifetime

import headstart as hs
from headstart.priors.reward_transforms import EpisodicBonus, StatePotentials
from headstart.spaces import Actions, Spaces
from headstart.step import Step

BONUS = EpisodicBonus(scale=2, exponent=1, bin_count=4)


def extract_prior(tmp_path, **config):
    config |= {"budget": "smoke", "baseline": False, "jobs": 1, "report": {"figures": False}}
    return hs.compare(out=tmp_path, **config).prior


def list_bonuses(spaces, episodes):
    """Return the bonus of each step. An episode lists its observations, starting with the initial one."""
    counter = BONUS.build(spaces, 0.9)
    step = Step.create_empty(spaces)
    bonuses = []
    for episode in episodes:
        for time, observation in enumerate(episode):
            step.next_features[:] = observation
            step.next_state = observation if spaces.states else 0
            if time:
                bonuses.append(counter.transform_reward(step))
            else:
                counter.on_episode_start(step)
    return bonuses


def test_repeat_macros_double_up_to_longest(tmp_path):
    prior = extract_prior(tmp_path, env="chain", method={"name": "repeat_macros", "longest": 9})
    assert prior.skill_names == ["rr", "ll", "rrrr", "llll", "r" * 8, "l" * 8]
    assert prior.skills.stops_when_stuck


def test_count_bonus_counts_states_within_episode():
    assert list_bonuses(hs.Chain().get_spaces(), [[3, 4, 3, 4, 4], [3, 4]]) == [2, 1, 1, 2 / 3, 2]


def test_count_bonus_bins_real_features():
    spaces = Spaces(Actions.from_count(2), np.array([0, -np.inf]), np.array([8, np.inf]))
    episode = [(0.1, 0.1), (1.9, 0.9), (2.1, 0.9), (1.9, 1.1), (0.5, -0.1), (0.5, 0.5)]
    assert list_bonuses(spaces, [episode]) == [1, 2, 2, 2, 2 / 3]


def test_count_bonus_changes_values_but_not_score():
    env = hs.Chain(length=4, start=1, slip=0, max_steps=1)
    lifetime = create_lifetime(env, hs.QLearning(gamma=0, step_size=1, epsilon=1), 20, components=[BONUS])
    lifetime.run_steps(20, 20)
    assert set(lifetime.returns) == {-1, 10}
    assert lifetime.agent.values[1].tolist() == [1, 12]


@pytest.mark.parametrize(("terminated", "expected"), [(False, 1 + 0.5 * 8 - 2), (True, 1 - 2)])
def test_shaping_adds_potential_difference(terminated, expected):
    spaces = hs.Chain(length=4).get_spaces()
    step = Step.create_empty(spaces)
    vars(step).update(state=1, next_state=2, reward=1.0, terminated=terminated)
    assert (
        StatePotentials(potentials=np.array([0, 2, 8, 0])).build(spaces, 0.5).transform_reward(step)
        == expected
    )
