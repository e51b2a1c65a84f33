"""Keys that cannot affect a run, which are rejected or logged."""

import re

import pytest

import headstart as hs
from headstart.config.conditions import iterate_blocks
from headstart.config.groups import list_built_in_files, read_group_file
from headstart.config.inactive import load_rules
from headstart.config.resolve import resolve_config, restore_config
from headstart.config.selection import select_group
from headstart.config.suggestions import get_class_defaults

SHIFTED_TASKS = {"source": {"slip": {"fixed": 0.1}}, "heldout": {"slippery": {"slip": {"fixed": 0.3}}}}
HELDOUT_ONLY = {"heldout": SHIFTED_TASKS["heldout"]}
EMPTY_PRIOR = hs.Prior(hs.Chain(start=0).get_spaces().actions)
LINEAR_PPO = {"env": "cartpole", "learner": "ppo", "learner.approximator": "linear", "method": "macros_bpe"}


@pytest.mark.parametrize(
    ("config", "key", "value", "cause"),
    [
        ({"env": "cartpole"}, "env.force", hs.CartPole().force, "tasks.vary.force"),
        ({"tasks": SHIFTED_TASKS}, "env.slip", 0.9, "tasks.source.slip"),
        ({"tasks": SHIFTED_TASKS}, "tasks.vary.slip.fixed", 0.9, "tasks.heldout.slippery.slip"),
        ({"tasks": HELDOUT_ONLY, "method": "none"}, "env.slip", 0.9, "tasks.heldout.slippery.slip"),
        ({"env": "chain", "eval.split": "validation"}, "env.length", 30, "tasks.source.length"),
        ({"method": "macros", "source.solver": "exact"}, "source.episodes", 7, "source.solver=exact"),
        ({"method": "macros"}, "source.learner.greedy_skills", False, "source training"),
        ({"method": "eigenoptions", "source.steps": 99}, "method.transitions", 7, "source.steps=99"),
        (LINEAR_PPO, "learner.vf_coef", 0.7, "share_features_extractor"),
        ({"method": "options"}, "learner.macro_updates", "windows", "method=options"),
        ({"method": "pooled", "method.use": "start"}, "method.decay", 0.5, "method.use=start"),
        (LINEAR_PPO, "learner.net_arch", [8], "approximator=linear"),
        (LINEAR_PPO, "learner.initial_std", 0.5, "discrete actions"),
        (LINEAR_PPO | {"tune": True}, "tuning.learner.net_arch", [[8], [16]], "approximator=linear"),
        ({}, "tuning.trials", 3, "tune=false"),
        ({}, "tasks.n_validation", 3, "tune=false"),
        ({"tune": True, "tuning.only": ["learner.epsilon"]}, "tuning.learner.gamma", [0.9], "tuning.only"),
    ],
)
def test_resolve_rejects_inactive_key(config, key, value, cause):
    resolve_config(config)
    with pytest.raises(hs.InputError, match=f"^{re.escape(key)} has no effect .*{re.escape(cause)}"):
        resolve_config(config | {key: value})


@pytest.mark.parametrize(
    ("config", "key", "value", "cause"),
    [
        ({"method": "ez_greedy"}, "source.episodes", 7, "method=ez_greedy"),
        ({"method": "none"}, "source.learner.greedy_skills", False, "method=none"),
        ({"env": "chain", "prior": EMPTY_PRIOR}, "source.episodes", 7, "method=given"),
        ({"method": "eigenoptions"}, "source.learner.epsilon", 0.5, "method=eigenoptions"),
        ({"method": "eigenoptions"}, "source.episodes", 7, "method=eigenoptions"),
        ({"env": "cartpole", "method": "advisor"}, "source.episodes", 7, "method.episodes=300"),
        ({"env": "cartpole", "method": "advisor"}, "source.demonstrations", 7, "method=advisor"),
        ({"method": "none"}, "learner.greedy_skills", False, "method=none"),
    ],
)
def test_resolve_logs_key_of_absent_stage_or_prior(config, key, value, cause, caplog):
    resolve_config(config)
    assert not caplog.messages
    resolve_config(config | {key: value})
    (message,) = caplog.messages
    assert re.fullmatch(rf"{re.escape(key)} is unused with .*{re.escape(cause)}.*: .+\.", message)


def test_unused_keys_do_not_change_results():
    config = {"env": "chain", "method": "none", "budget": "smoke", "jobs": 1}
    unused_settings = {"source.episodes": 7, "learner.greedy_skills": False}
    assert hs.compare(**config, **unused_settings).curves.equals(hs.compare(**config).curves)


@pytest.mark.parametrize(
    "config",
    [
        {"env": "chain", "env.length": 30},
        {"method": "eigenoptions", "source.steps": 99},
        {"env": "cartpole", "method": "maml", "source.steps": 9999},
        {"tasks": HELDOUT_ONLY, "method": "macros", "env.slip": 0.9},
        {"env": "driving", "method": "none", "source.episodes": 7},
        {"eval.split": "validation", "tasks.n_validation": 3},
        LINEAR_PPO | {"learner.net_arch": [8], "source.learner.approximator": "mlp"},
        LINEAR_PPO
        | {"learner.net_arch": [8], "tune": True, "tuning.learner.approximator": ["linear", "mlp"]},
    ],
)
def test_resolve_accepts_key_that_one_stage_uses(config, caplog):
    record = resolve_config(config).to_record()
    assert not caplog.messages
    assert restore_config(record).to_record() == record


def test_resolve_rejects_source_keys_with_demos_and_unused_demos():
    demos = [{"observations": [0, 1], "actions": [1], "rewards": [0.0]}]
    with pytest.raises(hs.InputError, match=r"source\.episodes has no effect with demos"):
        resolve_config({"env": "chain", "method": "macros", "demos": demos, "source.episodes": 7})
    with pytest.raises(hs.InputError, match="demos has no effect with method=ez_greedy"):
        resolve_config({"env": "chain", "method": "ez_greedy", "demos": demos})


def test_resolve_rejects_inactive_key_of_member():
    with pytest.raises(hs.InputError, match=r"method\.decay has no effect"):
        resolve_config(
            {"method": "combined", "method.parts": [{"name": "pooled", "use": "start", "decay": 0.5}]}
        )


def test_stored_config_keeps_inactive_keys():
    record = resolve_config({"env": "cartpole", "method": "none"}).to_record()
    record["source"]["episodes"] = 7
    record["env"]["force"] = 3.0
    assert restore_config(record).to_record() == resolve_config(record).to_record() == record


def test_rules_name_existing_keys():
    known_keys = {"protocol"}
    for group in ("learner", "method"):
        for name in list_built_in_files(group):
            known_keys.update(get_class_defaults({group: select_group(group, {}, name).cls}))
    for rule in load_rules():
        assert {key.replace("source.learner.", "learner.") for key in rule.keys} <= known_keys
        for test in rule.tests:
            if test.key in ("learner", "method"):
                assert {name for name in test.patterns if "*" not in name} <= list_built_in_files(
                    test.key
                ).keys()
            else:
                assert test.key in known_keys


def test_built_in_conditions_name_existing_choices():
    for group in ("env", "learner", "method"):
        for name in list_built_in_files(group):
            for block in iterate_blocks(read_group_file(group, name).get("suggests", {})):
                for test in block.tests:
                    assert (
                        test.key.startswith("env.")
                        or set(test.patterns) <= list_built_in_files(test.key).keys()
                    )
