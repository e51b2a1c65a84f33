"""Config values other than names and numbers, from Python callers and from users' YAML files."""

import gymnasium
import numpy as np
import pytest
import yaml

import headstart as hs
from headstart.config.groups import list_built_in_files
from headstart.config.resolve import resolve_config, restore_config
from headstart.report.trust import references_external_code


def test_resolve_normalizes_numpy_values_paths_classes_and_dotted_keys(tmp_path):
    (tmp_path / "a.map").write_text("type octile\nheight 2\nwidth 3\nmap\n...\n...\n")
    yaml_config = {
        "env": {"name": "dragon_age", "maps": str(tmp_path / "a.map")},
        "method": {"name": "macros", "delta": 0.5},
        "tasks": {"vary": {"max_steps": {"each": [10, 11]}, "goal_reward": {"choice": [1, 2]}}},
        "source": {"learner": {"epsilon": 0.25}},
    }
    step_limits = list(np.arange(10, 12))
    python_config = {
        "env": {"name": "dragon_age", "maps": tmp_path / "a.map"},
        "method": hs.Macros,
        "method.delta": np.float64(0.5),
        "tasks": {"vary": {"max_steps": {"each": step_limits}, "goal_reward": {"choice": range(1, 3)}}},
        "source.learner.epsilon": np.float32(0.25),
    }
    assert resolve_config(python_config).to_record() == resolve_config(yaml_config).to_record()
    assert resolve_config(python_config).arm == "macros delta=0.5 source.learner.epsilon=0.25"


def test_suggestions_accept_group_name():
    config = resolve_config({"env": {"name": "chain", "suggests": {"learner": "dqn", "method": "ez_greedy"}}})
    assert (config.learner.name, config.method.name) == ("dqn", "ez_greedy")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (gymnasium.Env(), "is one instance"),
        (hs.Gymnasium(id="Taxi-v4", kwargs={"f": print}), "env.kwargs.f=<built-in function print> cannot"),
        ({"name": "gymnasium", "id": "Taxi-v4", "kwargs": {"a": [{0: 1}]}}, "keys should all be strings"),
        ({"name": "gymnasium", "id": "Taxi-v4", "attributes": {"a": np.nan}}, "should not contain NaN"),
        ({"layout": 2**63}, "env.layout=9223372036854775808 is not valid"),
        ("Taxi-v4", "use env=gymnasium env.id=Taxi-v4"),
        ({"suggests": 3}, "env.suggests=3 is not valid"),
        ({"suggests": {"when": {"budget=smoke": {"tasks": [1]}}}}, r"smoke.tasks=\[1\] is not valid"),
    ],
)
def test_compare_names_unserializable_value(env, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env=env)


def test_empty_mapping_clears_suggested_distributions():
    assert resolve_config({"env": "cartpole"}).tasks.vary
    assert resolve_config({"env": "cartpole", "tasks": {"vary": {}}}).tasks.vary == {}


@pytest.mark.parametrize(
    "overrides",
    [
        *(
            {"env": "cartpole", "method": name}
            for name in list_built_in_files("method")
            if name != "given_macros"
        ),
        *({"env": name} for name in list_built_in_files("env") if name not in ("gymnasium", "dragon_age")),
        {"env": hs.FourRooms(name="custom_env"), "learner": hs.QLearning(name="custom_learner")},
        {"method": hs.Combined(parts=(hs.EzGreedy(name="custom_method"), hs.Macros(delta=1)))},
        {"budget": {"name": "tiny", "at_most": {"eval": {"episodes": 7}}}},
        {"env": "cartpole", "suggests": {"env": {"force": 5}}},
        {"env": hs.Gymnasium(id="CartPole-v1", attributes={"x_threshold": np.inf})},
        {"suggests": {"source": {"learner": {}}}, "source": {"learner": {"gamma": 0.5}}},
    ],
    ids=str,
)
def test_restore_config_inverts_to_record(overrides):
    config = resolve_config(overrides)
    record = yaml.safe_load(yaml.safe_dump(config.to_record()))
    assert restore_config(record) == config
    assert not references_external_code(record)


def test_task_accepts_infinite_argument():
    tasks = {"heldout": {"unbounded": {"attributes.x_threshold": {"fixed": np.inf}}}}
    run = hs.compare(env=hs.Gymnasium(id="CartPole-v1"), tasks=tasks, method="none", budget="smoke", jobs=1)
    assert run.make_env().dynamics.env.unwrapped.x_threshold == np.inf
    assert restore_config(run.config).tasks.heldout["unbounded"]["attributes.x_threshold"].fixed == np.inf


@pytest.mark.parametrize("distribution", [{"integers": [0, 2**70]}, {"uniform": [-1e308, 1e308]}])
def test_resolve_rejects_distribution_with_overflowing_range(distribution):
    with pytest.raises(hs.InputError, match="smaller than 2"):
        resolve_config({"env": "chain", "tasks.vary.slip": distribution})
