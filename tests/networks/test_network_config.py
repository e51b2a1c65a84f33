"""The validation of network settings."""

import pytest
from random_networks import SPACES

from headstart import PPO, InputError, Reinforce


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"module": "some:thing"}, "only with approximator=torch"),
        ({"net_arch": 64}, "a list of widths"),
        ({"approximator": "conv"}, "needs images"),
        ({"net_arch": [10**5, 10**5]}, r"learner\.net_arch"),
        ({"n_steps": 10**9}, r"learner\.n_steps"),
    ],
)
def test_invalid_settings_are_rejected_before_training(settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        PPO.parse(settings, "learner").check(SPACES)


def test_cuda_needs_torch_network_without_vectorized_agent():
    with pytest.raises(InputError, match="only with approximator=conv or torch"):
        Reinforce.parse({"device": "cuda"}, "learner")
