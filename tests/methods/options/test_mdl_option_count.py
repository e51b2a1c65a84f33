import numpy as np
import pytest
from method_runs import SMOKE_CONFIG

import headstart as hs


def extract_options(action_sequences):
    demos = [
        (np.random.default_rng(index).random((len(actions) + 1, 2)), actions)
        for index, actions in enumerate(action_sequences)
    ]
    method = {"name": "options_mdl", "max_options": 4, "epochs": 150}
    return hs.compare(env="four_rooms", method=method, demos=demos, **SMOKE_CONFIG).prior


@pytest.mark.parametrize("option_count", [2, 3])
def test_mdl_recovers_generating_option_count(option_count):
    rng = np.random.default_rng(0)

    def sample_segment():
        """Return a run of one of the first `option_count` actions, and then two random actions."""
        return [rng.integers(option_count)] * rng.geometric(0.1) + rng.integers(4, size=2).tolist()

    prior = extract_options([[action for _ in range(10) for action in sample_segment()] for _ in range(12)])
    assert len(prior.skill_names) == option_count == np.argmin(prior.details["bits"])


def test_mdl_finds_no_options_in_noise():
    assert extract_options(np.random.default_rng(0).integers(4, size=(12, 100))).skill_names == []
