"""The options that the eigenoptions method produces, and the transitions that it samples."""

import numpy as np
import pytest

import headstart as hs

FOUR_ROOMS = hs.FourRooms(size=13, start=(1, 11), goal=(11, 1))
SMOKE_SETTINGS = {"env": {"name": "four_rooms", "size": 13}, "budget": "smoke", "baseline": False}


def compute_final_states(options, next_states):
    """Return the state [option, start state] in which each option's most probable actions terminate."""
    state_count, option_count = options.initiation_mask.shape
    final_states = np.tile(np.arange(state_count), (option_count, 1))
    for option, states in enumerate(final_states):
        for _ in range(state_count):
            successors = next_states[states, options.policies[states, option].argmax(axis=1)]
            states[:] = np.where(options.initiation_mask[states, option], successors, states)
    return final_states


def get_room_indices(states):
    x, y = FOUR_ROOMS.get_spaces().state_features[states].T
    return 2 * (x > 6) + (y > np.where(x > 6, 7, 6))


def test_eigenoptions_terminate_in_each_of_the_four_rooms():
    method = {"name": "eigenoptions", "vectors": 2, "gamma": 0.9, "min_termination_probability": 0}
    options = hs.compare(**SMOKE_SETTINGS, method=method).prior.skills.build(FOUR_ROOMS.get_spaces())
    final_states = compute_final_states(options, FOUR_ROOMS.create_dynamics().next_states)
    for option, states in enumerate(final_states):
        assert not options.initiation_mask[states, option].any()
    fractions = np.array(
        [np.bincount(get_room_indices(states), minlength=4) / 104 for states in final_states]
    )
    assert sorted(fractions.argmax(axis=1)) == [0, 1, 2, 3]
    assert fractions.max(axis=1).min() > 0.7


def test_approximate_eigenoptions_cross_an_open_grid_in_opposite_directions():
    env = hs.Gridworld(size=12, walls=0, slip=0, layout=0)
    spaces = env.get_spaces()
    method = {"name": "eigenoptions", "vectors": 1, "tabular": False, "transitions": 20_000}
    options = hs.compare(**SMOKE_SETTINGS | {"env": env}, method=method).prior.skills.build(spaces)
    final_states = compute_final_states(options, env.get_grid_layout().next_states)
    first_position, second_position = spaces.state_features[final_states].mean(axis=1)
    assert np.abs(first_position - second_position).max() > 7


def test_eigenoptions_sample_source_steps_transitions():
    def compute_prior_hash(source=None, **method_settings):
        method = {"name": "eigenoptions", "tabular": False, **method_settings}
        return hs.compare(**SMOKE_SETTINGS, method=method, source=source or {}, jobs=1).prior.content_hash

    prior_hash = compute_prior_hash(source={"steps": 300})
    assert prior_hash == compute_prior_hash(transitions=300)
    assert prior_hash != compute_prior_hash(transitions=301)


def test_eigenoptions_reject_source_steps_above_their_limit():
    with pytest.raises(hs.InputError, match=r"source\.steps=10000001 is over eigenoptions' limit"):
        hs.compare(env="cartpole", method="eigenoptions", source={"steps": 10**7 + 1}, tasks={"n_source": 1})
