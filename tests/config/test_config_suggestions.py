"""Suggested settings, their conditions and their inheritance."""

import pytest
from conftest import CHECKOUT

import headstart as hs
from headstart.config.resolve import resolve_config, restore_config
from headstart.config.yaml_files import read_yaml


class RenamedDqn(hs.DQN):
    name: str = "renamed_dqn"


class LongHorizonDqn(RenamedDqn):
    name: str = "long_horizon_dqn"
    gamma: float = 0.999


class RenamedContinuousCartPole(hs.ContinuousCartPole):
    name: str = "renamed_continuous"


def resolve_with_conditions(conditions, **config):
    return resolve_config({"env": {"name": "chain", "suggests": {"when": conditions}}, **config})


def test_subclass_inherits_tuned_settings():
    parent, child = (resolve_config({"env": "animat", "learner": learner}) for learner in ("dqn", RenamedDqn))
    assert child.learner.gamma == 0.85
    assert child.tuning == parent.tuning
    assert dict(child.learner) == dict(parent.learner) | {"name": "renamed_dqn"}
    assert restore_config(child.to_record()) == child


def test_subclass_default_overrides_inherited_suggestion():
    learner = resolve_config({"env": "animat", "learner": LongHorizonDqn}).learner
    assert (learner.gamma, learner.reward_scale) == (0.999, 0.1)


def test_hierarchy_stops_at_nearest_built_in_class():
    conditions = {"env=cartpole": {"seed": 1}, "env=cartpole_continuous": {"eval": {"repeats": 2}}}
    config = resolve_config({"env": RenamedContinuousCartPole, "suggests": {"when": conditions}})
    assert (config.seed, config.eval.repeats) == (0, 2)
    assert config.learner == resolve_config({"env": "cartpole_continuous"}).learner


@pytest.mark.parametrize(
    "conditions",
    [
        {"learner=dqn|ppo method=none": {"seed": 2}},
        {"learner=dqn": {"when": {"method=none": {"seed": 2}}}},
        {"learner=dqn": {"when": {"budget=paper": {"when": {"method=none": {"seed": 2}}}}}},
    ],
)
def test_condition_needs_all_tests_and_overrides_fewer(conditions):
    conditions = conditions | {"method=none": {"seed": 1}}
    choices = [("dqn", "none"), ("q_learning", "none"), ("dqn", "ez_greedy")]
    configs = [
        resolve_with_conditions(conditions, learner=learner, method=method) for learner, method in choices
    ]
    assert [config.seed for config in configs] == [2, 1, 0]


def test_env_condition_matches_default_value():
    assert resolve_with_conditions({f"env.length={hs.Chain().length}": {"seed": 1}}).seed == 1


def test_user_suggestion_overrides_built_in_block():
    env = {"name": "chain", "suggests": {"learner": {"epsilon": 0.3}}}
    assert resolve_config({"env": env}).learner.epsilon == 0.3
    assert resolve_config({"env": env, "learner": "dqn"}).learner.epsilon == hs.DQN().epsilon


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"learner=dqnn": {}}, "Did you mean learner=dqn?"),
        ({"lerner=dqn": {}}, "lerner=dqn, which can never match"),
        ({"dqn": {}}, "has dqn, which can never match"),
        ({"env.lenght=5": {}}, "Did you mean env.length?"),
        ({"learner=ppo": {"when": {"budget=smok": {}}}}, "Did you mean budget=smoke?"),
        ({"env.length=5": {"learner": "dqn"}}, "cannot choose learner=dqn"),
    ],
)
def test_unusable_condition_is_rejected(conditions, message):
    with pytest.raises(hs.InputError, match=message):
        resolve_with_conditions(conditions)


def test_settings_for_other_learner_are_dropped():
    env = {"name": "cartpole", "suggests": {"learner": {"name": "ppo", "n_steps": 7}}}
    assert resolve_config({"env": env}).learner.n_steps == 7
    assert resolve_config({"env": env, "learner": "a3c"}).learner.n_steps == hs.A3C().n_steps


def test_budget_rejects_unknown_limit():
    with pytest.raises(hs.InputError, match=r"Did you mean eval\.episodes"):
        resolve_config({"budget": {"name": "tiny", "at_most": {"eval": {"episods": 7}}}})


def test_built_in_files_nest_one_level():
    paths = [*CHECKOUT.glob("conf/*/*.yaml"), *CHECKOUT.glob("examples/*/*.yaml")]
    blocks = [
        block for path in paths for block in read_yaml(path).get("suggests", {}).get("when", {}).values()
    ]
    assert blocks
    assert not any("when" in block for block in blocks)
