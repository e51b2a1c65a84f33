import pytest
from factory_tasks import Corridor

import headstart as hs
from headstart.config.resolve import resolve_config

DISCRETE_CORRIDOR = {"id": Corridor, "kwargs": {"is_discrete": True}}
VARIED_SIZE = {"vary": {"kwargs.size": {"integers": [3, 30]}}}


@pytest.mark.parametrize(
    ("config", "expected_method"),
    [
        ({"env": Corridor, "tasks": VARIED_SIZE}, "fine_tune"),
        ({"env": DISCRETE_CORRIDOR}, "fine_tune"),
        ({"env": DISCRETE_CORRIDOR, "tasks": VARIED_SIZE}, "macros_bpe"),
        ({"env": DISCRETE_CORRIDOR, "tasks": VARIED_SIZE, "learner": "dqn"}, "macros_bpe"),
        ({"env": DISCRETE_CORRIDOR, "tasks.heldout.large.kwargs.size.fixed": 9}, "macros_bpe"),
        ({"env": Corridor, "method.learning_rate_scale": 2}, "fine_tune"),
        ({"env": "chain"}, "macros_search"),
        ({"env": "hopper"}, "advisor"),
    ],
)
def test_default_method_follows_spaces(config, expected_method):
    assert resolve_config(config).method.name == expected_method


@pytest.mark.parametrize(
    ("config", "expected_source", "expected_eval"),
    [
        ({"budget": "small"}, hs.Budget(steps=100_000), hs.Budget(steps=100_000)),
        ({"budget": "smoke"}, hs.Budget(steps=2000), hs.Budget(steps=2000)),
        ({"eval.episodes": 7, "budget": "small"}, hs.Budget(steps=100_000), hs.Budget(episodes=7)),
        ({"source.episodes": 7}, hs.Budget(episodes=7), hs.Budget(steps=200_000)),
        (
            {"method": "maml", "learner": "ppo", "method.iterations": 3},
            hs.Budget(500),
            hs.Budget(None, 200_000),
        ),
    ],
)
def test_gymnasium_budgets_are_in_steps_unless_episodes_are_given(config, expected_source, expected_eval):
    resolved = resolve_config({"env": Corridor, **config})
    assert (resolved.source.budget, resolved.eval.budget) == (expected_source, expected_eval)
