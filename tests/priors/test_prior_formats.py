"""The migration of priors from format 1."""

import json
import shutil

import numpy as np
import pytest
from conftest import CHECKOUT

import headstart as hs
from headstart.base.hashing import hash_tree
from headstart.priors import formats
from headstart.priors.base import Component
from headstart.priors.storage import read_prior, register_built_in_kinds

FORMAT_1_PRIOR = CHECKOUT / "tests" / "fixtures" / "format_1" / "prior"
EMPTY_SKILLS = {"kind": "macros", "macros": [], "stops_when_stuck": False}
SCHEDULE_FIELDS = [
    ("first_epsilon", "initial_epsilon", 0.7),
    ("decay", "decay", 0.9),
    ("least_epsilon", "min_epsilon", 0.2),
    ("weighted", "weighted", True),
]
# For each kind that format 1 has: every field's name in format 1, its current name, and a value.
FORMAT_1_FIELDS = {
    "macros": [("macros", "macros", ((0, 1),)), ("stops_when_stuck", "stops_when_stuck", True)],
    "control_macros": [("macros", "macros", (((0.5,), (-0.5,)),))],
    "to_the_edge": [],
    "table_options": [
        ("rise", "termination_increment", 0.1),
        ("features", "features", np.eye(2)),
        ("policies", "policies", np.full((2, 1, 2), 0.5)),
        ("stops", "termination_probabilities", np.full((2, 1), 0.25)),
    ],
    "network_options": [
        ("rise", "termination_increment", 0.1),
        ("head", "head", "softmax"),
        ("count", "option_count", 2),
        ("sizes", "layer_sizes", (1, 3)),
        ("weights", "weights", np.arange(12.0).reshape(2, 6)),
        ("scaling", "scaling", np.ones((2, 1))),
        ("least_stop", "min_termination_probability", 0.2),
        ("stops_when_stuck", "stops_when_stuck", True),
    ],
    "image_options": [
        ("rise", "termination_increment", 0.1),
        ("frames", "frame_count", 3),
        ("channels", "channels", (4,)),
        ("hidden", "net_arch", (5,)),
        ("weights", "weights", np.ones((2, 7))),
        ("least_stop", "min_termination_probability", 0.2),
    ],
    "weighted": [("probabilities", "probabilities", (0.0, 1.0))],
    "preferred": [("probabilities", "probabilities", (0.25, 0.75))],
    "persistent": [("exponent", "exponent", 1.5), ("longest", "max_repeat_count", 9)],
    "scheduled": SCHEDULE_FIELDS,
    "advice": [
        *SCHEDULE_FIELDS,
        ("sees_state", "observe_state", False),
        ("sees_motion", "state_delta_window", 3),
        ("sees_episode", "observe_episode_index", True),
        ("approximator", "approximator", "mlp"),
        ("hidden", "net_arch", (5,)),
        ("channels", "channels", (4,)),
        ("activation", "activation_fn", "relu"),
        ("order", "order", 4),
        ("coupling", "coupling", 6),
        ("scaling", "scaling", "bounds"),
        ("skills", "skill_count", 2),
        ("defers", "can_defer", True),
        ("weights", "weights", np.ones(7)),
        ("log_spreads", "log_std", np.full(1, -0.5)),
        ("moments", "moments", np.ones((3, 2))),
    ],
}


def write_format_1_prior(directory, components, details=None):
    """Write a prior with the trees `components`, by role, and return its checksum."""
    content = {"skills": EMPTY_SKILLS, "explorer": None, "parameters": {}} | components
    checksum = hash_tree(content)
    header = {"format": 1, "method": "test", "actions": {"names": ["r", "l"]}, "checksum": checksum}
    formats.write_prior_tree(header | content | {"details": details or {}}, directory)
    return checksum


@pytest.mark.parametrize("kind", FORMAT_1_FIELDS)
def test_format_1_component_keeps_its_values_and_content_hash(kind, tmp_path):
    register_built_in_kinds()
    role = Component.kinds[kind].role
    stored_fields = {old_name: value for old_name, _, value in FORMAT_1_FIELDS[kind]}
    checksum = write_format_1_prior(tmp_path, {role: {"kind": kind, **stored_fields}})
    prior = read_prior(tmp_path)
    expected_fields = {new_name: value for _, new_name, value in FORMAT_1_FIELDS[kind]}
    np.testing.assert_equal(prior.components[role].to_tree(), {"kind": kind, **expected_fields})
    assert prior.content_hash == checksum


def test_format_1_parameters_keep_their_values_and_content_hash(tmp_path):
    parameters = {"values": np.arange(4.0).reshape(2, 2)}
    checksum = write_format_1_prior(tmp_path, {"parameters": parameters})
    prior = read_prior(tmp_path)
    np.testing.assert_equal(prior.parameters, parameters)
    assert prior.content_hash == checksum


def test_format_1_option_critic_settings_are_renamed(tmp_path):
    stored_settings = {
        "name": "option_critic",
        "count": 3,
        "hidden": [5],
        "margin": 0.11,
        "entropy_bonus": 0.12,
        "critic_rate": 0.13,
        "policy_rate": 0.14,
        "stop_rate": 0.15,
        "least_probability": 0.16,
        "step_size": 0.17,
        "rollout": 18,
    }
    write_format_1_prior(tmp_path, {}, {"learner": stored_settings})
    assert hs.OptionCritic.parse(hs.load(tmp_path).details["learner"]) == hs.OptionCritic(
        count=3,
        net_arch=(5,),
        termination_regularizer=0.11,
        ent_coef=0.12,
        critic_learning_rate=0.13,
        policy_learning_rate=0.14,
        termination_learning_rate=0.15,
        min_initial_probability=0.16,
        learning_rate=0.17,
        n_steps=18,
    )


@pytest.mark.parametrize("learner", ["dqn", {"name": "custom", "step_size": 0.1}])
def test_format_1_details_of_other_methods_are_unchanged(learner, tmp_path):
    write_format_1_prior(tmp_path, {}, {"learner": learner})
    assert hs.load(tmp_path).details == {"learner": learner}


def test_format_1_migrates_in_memory_and_saves_as_format_2(tmp_path):
    directory = shutil.copytree(FORMAT_1_PRIOR, tmp_path / "old")
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    hs.load(directory).save(tmp_path / "new")
    assert {path: path.read_bytes() for path in directory.iterdir()} == contents
    assert json.loads((tmp_path / "new" / "prior.json").read_bytes())["format"] == 2
    expected_checksum = json.loads(contents[directory / "prior.json"])["checksum"]
    assert hs.load(tmp_path / "new").content_hash == expected_checksum


def test_format_1_is_verified_before_its_fields_are_renamed():
    tree = formats.read_prior_tree(FORMAT_1_PRIOR)
    explorer = formats.migrate_prior_tree(tree)["components"]["explorer"]
    assert explorer["skill_count"] == 2
    assert "skills" not in explorer
    tree["explorer"]["skills"] = 3
    with pytest.raises(hs.InputError, match="checksum"):
        formats.migrate_prior_tree(tree)
