"""Resolution and validation of a single run's config."""

import re

import pytest
import yaml

import headstart as hs
from headstart.base.renamed_keys import RENAMED_KEYS
from headstart.config.groups import list_built_in_files
from headstart.config.resolve import resolve_config


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"eval": {"episodes": 0}}, "eval.episodes=0 is not valid"),
        ({"eval": {"episodes": 10**7}}, "at most 20,000,000 episodes"),
        ({"eval": 3}, "eval=3 is not valid"),
        ({"seed": True}, "should be a number"),
        ({"learner": {"step_size": float("nan")}}, "learner.step_size=nan"),
        ({"env": {"size": 10**6}}, "env.size=1000000 is not valid"),
        ({"env": "cartpole", "learner": "q_learning"}, "discrete state"),
        ({"env": "cartpole", "learner": "ppo", "method": "macros"}, "action values"),
        ({"env": "mountain_car", "method": "macros"}, "discrete actions"),
        ({"env": "cartpole", "method": "macros_lzw", "source": {"solver": "exact"}}, "no known model"),
        ({"method": "edge_skills"}, "open grid"),
        ({"learner": "option_critic", "method": "macros_bpe"}, "cannot use the skills"),
        ({"learner": "option_critic", "method": "ez_greedy"}, "cannot use the explorer"),
        ({"env": "cartpole", "learner": "option_critic", "method": "options"}, "cannot use the skills"),
        ({"method": {"name": "macros_huffman", "shortest": 9}}, "shortest=9 .*longest=8"),
        ({"source": {"learner": {"epsilom": 1}}}, "source.learner.epsilom"),
        ({"env": "chain", "tasks": "new_layouts"}, "no setting env.layout"),
        ({"env": {"layout": 1}, "tasks": "new_layouts"}, r"tasks.vary.layout.fixed=1"),
        ({"tasks": {"vary": {"slip": [0, 1]}}}, "exactly one of"),
        ({"tune": True, "tuning": {"learner": {"epsilon": [3]}}}, "tuning.learner.epsilon=3"),
        ({"env": {"_target_": "nowhere.Env"}}, "cannot be imported"),
    ],
)
def test_compare_rejects_invalid_config_before_training(config, message, tmp_path):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(**config, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [({}, 2000), ({"budget": "smoke"}, 20), ({"budget": "smoke", "eval.episodes": 70}, 70)],
)
def test_user_overrides_budget_and_budget_overrides_env(overrides, expected):
    assert resolve_config({"env": "gridworld", **overrides}).eval.episodes == expected


@pytest.mark.parametrize("group", ["env", "tasks", "learner", "method"])
def test_built_in_file_name_equals_class_name_field(group):
    for name, path in list_built_in_files(group).items():
        content = yaml.safe_load(path.read_text())
        cls = getattr(hs, content.get("_target_", "Tasks").removeprefix("headstart."))
        assert content.get("name", cls.model_fields["name"].default) == name


@pytest.mark.parametrize(
    ("group", "name"), [(group, name) for group in RENAMED_KEYS for name in RENAMED_KEYS[group]]
)
def test_former_key_error_names_current_key(group, name):
    sections = [group, f"tuning.{group}", *(["source.learner"] if group == "learner" else [])]
    for former_key, current_key in RENAMED_KEYS[group][name].items():
        for section in sections:
            message = re.escape(f"{section}.{former_key} was renamed to {section}.{current_key}")
            with pytest.raises(hs.InputError, match=rf"^{message}\b"):
                resolve_config({"env": "cartpole", group: name, f"{section}.{former_key}": [1]})


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"learner": {"name": "a3c", "value_pace": 1}}, "learner.vf_coef"),
        ({"tune": True, "tuning.only": ["learner.rollout"]}, "learner.n_steps"),
        ({"method": "combined", "method.parts": [{"name": "pooled", "pace": 2}]}, "learning_rate_scale"),
        ({"method": "pooled", "method.learner.hidden": [8]}, "method.learner.net_arch"),
        ({"eval": {"sequential": True}}, "protocol=sequential"),
    ],
)
def test_compare_names_replacement_of_former_key(config, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env="cartpole", budget="smoke", **config)


def test_settings_class_names_replacement_of_former_argument():
    with pytest.raises(ValueError, match="step_size was renamed to learning_rate"):
        hs.PPO(step_size=0.1)


@pytest.mark.parametrize(
    ("overrides", "expected_keys"),
    [
        ({}, {"critic_learning_rate_scale"}),
        ({"learner.share_features_extractor": True}, {"vf_coef"}),
        ({"learner.share_features_extractor": True, "learner.vf_coef": 2}, set()),
    ],
)
def test_tuning_searches_active_critic_key(overrides, expected_keys):
    config = resolve_config({"env": "cartpole", "learner": "reinforce", **overrides})
    assert config.tuning.learner.keys() & {"critic_learning_rate_scale", "vf_coef"} == expected_keys


class CustomBaseline(hs.Method):
    name: str = "custom_baseline"

    is_baseline = True
    uses_source = False

    def extract(self, source, rng):
        return hs.Prior(source.actions)


def test_baseline_is_recognized_by_class_flag(caplog):
    config = resolve_config({"method": CustomBaseline, "learner.greedy_skills": False})
    assert config.arm == "custom_baseline"
    assert "learner.greedy_skills is unused with method=custom_baseline" in caplog.text
