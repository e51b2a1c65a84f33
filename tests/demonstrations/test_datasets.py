"""Demonstrations from Minari datasets and from arrays."""

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

import headstart as hs
from headstart.demonstrations import minari_files
from headstart.demonstrations.datasets import Dataset
from headstart.envs.gymnasium.adapter import GymnasiumDynamics
from headstart.envs.task_env import TaskEnv

SMOKE_SETTINGS = {"budget": "smoke", "baseline": False}
CHAIN_SETTINGS = {"env": {"name": "chain", "length": 10}, "method": "macros_huffman", **SMOKE_SETTINGS}


def build_episode(actions, start=1):
    """Return an episode on the chain, where action 0 moves right and action 1 moves left."""
    return {"observations": start + np.r_[0, np.cumsum(1 - 2 * np.array(actions))], "actions": actions}


@pytest.mark.parametrize("method", ["macros_lzw", "options"])
def test_exported_dataset_reproduces_prior_and_cost(method, command, tmp_path):
    settings = ["env=four_rooms", "env.size=13", f"method={method}", "budget=smoke", "source.solver=exact"]
    settings.append("source.demonstrations=2")
    command(*settings, "out=first")
    command("first", "--out", "démos", tool="headstart-demos")
    command(*settings[:4], "demos=démos", "out=second")
    first, second = (hs.open_run(tmp_path / name) for name in ("first", "second"))
    assert first.prior.skill_names and second.prior.content_hash == first.prior.content_hash
    costs = [[arm["source_steps"] for arm in run.summary["arms"].values()] for run in (first, second)]
    assert costs[0] == costs[1] != [0, 0]
    assert minari.MinariDataset(tmp_path / "démos" / "data").total_episodes == 4
    assert "already contains data" in command.expect_error("first", "--out", "démos", tool="headstart-demos")


@pytest.fixture
def lake_dataset(tmp_path, monkeypatch):
    """The id of a FrozenLake dataset that Minari wrote."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    states = [0, 4, 8, 9, 10, 14, 15]
    actions = [1, 1, 2, 2, 1, 2]
    is_last_step = np.arange(6) == 5
    buffer = EpisodeBuffer(
        observations=states,
        actions=actions,
        rewards=is_last_step * 1.0,
        terminations=is_last_step,
        truncations=is_last_step & False,
    )
    with pytest.warns(UserWarning):  # about missing author metadata
        minari.create_dataset_from_buffers("lake-v0", [buffer] * 5, env=gymnasium.make("FrozenLake-v1"))
    return "lake-v0"


@pytest.mark.parametrize("method", ["macros", "macros_huffman", "options"])
def test_dataset_is_found_by_id(lake_dataset, method):
    run = hs.compare(
        env={"name": "gymnasium", "id": "FrozenLake-v1"}, method=method, demos=lake_dataset, **SMOKE_SETTINGS
    )
    assert run.prior.skill_names
    assert "source" not in run.summary["stages"]


@pytest.mark.parametrize(
    ("env", "message"), [("cartpole", "4 discrete actions"), ("four_rooms", "it has 16 states")]
)
def test_dataset_with_other_spaces_is_rejected(lake_dataset, env, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env=env, method="options", demos=lake_dataset, **SMOKE_SETTINGS)


def test_missing_or_corrupt_dataset_is_rejected(lake_dataset, tmp_path):
    with pytest.raises(hs.InputError, match="no Minari dataset"):
        hs.compare(**CHAIN_SETTINGS, demos="nowhere-v0")
    (tmp_path / lake_dataset / "data" / "main_data.hdf5").write_bytes(b"truncated")
    with pytest.raises(hs.InputError, match="Reading demos="):
        hs.compare(**CHAIN_SETTINGS, demos=lake_dataset)


def test_arrays_yield_their_repeated_macro():
    assert (
        hs.compare(**CHAIN_SETTINGS, demos=[build_episode([0, 0, 1] * 6)] * 10)
        .prior.skill_names[0]
        .startswith("rrl")
    )


@pytest.mark.parametrize(
    ("demos", "message"),
    [
        ([], "contains no steps"),
        ([{"observations": [1], "actions": []}], "contains no steps"),
        (build_episode([0]), "is a dict"),
        ([{"observations": [1, 2]}], "not an array of observations and an array of actions"),
        ([{"observations": [1, 2, 3, 4], "actions": [0]}], "4 observations for 1 actions"),
        ([{"observations": [1, 2], "actions": [2]}], "an action is 2"),
        ([{"observations": [1, 2], "actions": [0.5]}], "an action is 0.5"),
        ([{"observations": [1, 99], "actions": [0]}], "a state is 99"),
        ([{"observations": [1, np.nan], "actions": [0]}], "not finite"),
        ([{"observations": [[1, 2], [1, 3]], "actions": [0]}], "has 2 numbers, where 1 are needed"),
    ],
)
def test_invalid_arrays_are_rejected(demos, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(**CHAIN_SETTINGS, demos=demos)


def test_demos_are_rejected_if_method_ignores_them():
    with pytest.raises(hs.InputError, match="has no use for demos"):
        hs.compare(**CHAIN_SETTINGS | {"method": "option_critic"}, demos=[build_episode([0, 0])])


def write_dataset(observation_space, action_space, observations, actions, step_count):
    is_last_step = np.arange(step_count) == step_count - 1
    buffer = EpisodeBuffer(
        observations=observations,
        actions=actions,
        rewards=is_last_step * 1.0,
        terminations=is_last_step,
        truncations=is_last_step & False,
    )
    with pytest.warns(UserWarning):  # about missing author metadata
        minari.create_dataset_from_buffers(
            "test-v0", [buffer], observation_space=observation_space, action_space=action_space
        )
    return minari_files.read_dataset("test-v0")


@pytest.fixture
def dataset_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def test_dataset_follows_key_order_of_environment(dataset_directory):
    class DictSpacesEnv(gymnasium.Env):
        observation_space = spaces.Dict(z=spaces.Box(0, 9, (1,)), a=spaces.Box(0, 9, (1,)))
        action_space = spaces.Dict(z=spaces.Discrete(2), a=spaces.Discrete(3))

    sorted_spaces = [
        spaces.Dict(dict(space)) for space in (DictSpacesEnv.observation_space, DictSpacesEnv.action_space)
    ]
    observations = {"a": np.ones((2, 1), np.float32), "z": np.full((2, 1), 7, np.float32)}
    dataset = write_dataset(*sorted_spaces, observations, {"a": np.array([2]), "z": np.array([0])}, 1)
    task_spaces = GymnasiumDynamics(DictSpacesEnv()).spaces
    (episode,) = dataset.to_transitions([task_spaces])
    assert episode.features.tolist() == [[7, 1]]
    assert task_spaces.actions.names[episode.action[0]] == "0_2"


def test_dataset_drops_minigrid_mission(dataset_directory):
    task = hs.Gymnasium(id="MiniGrid-Empty-5x5-v0")
    env = gymnasium.make(task.id)
    rows = [env.reset(seed=0)[0], env.step(1)[0]]
    columns = {key: np.array([row[key] for row in rows]) for key in ("direction", "image")}
    space = spaces.Dict({**env.observation_space, "mission": spaces.Text(9)})
    dataset = write_dataset(space, env.action_space, columns | {"mission": ["go", "go"]}, np.array([1]), 1)
    task_env = TaskEnv(task)
    task_env.reset(seed=0)
    assert (
        dataset.to_transitions([task.get_spaces()])[0].next_features[0].tolist()
        == task_env.step(1)[0].tolist()
    )


def test_dataset_actions_are_clipped_to_bounds(dataset_directory):
    env = gymnasium.make("Pendulum-v1")
    task_spaces = [hs.Gymnasium(id="Pendulum-v1").get_spaces()]
    observations = np.full((3, 3), 30, np.float32)
    actions = np.array([[2.5], [1]], np.float32)
    dataset = write_dataset(env.observation_space, env.action_space, observations, actions, 2)
    (episode,) = dataset.to_transitions(task_spaces)
    assert episode.control.tolist() == [[2], [1]] and episode.features.min() == 30
    assert dataset.list_notes(task_spaces) == ["1 of 2 demonstrated actions were clipped to their bounds."]
    with pytest.raises(hs.InputError, match="30 at index 0, far outside -1 to 1"):
        Dataset.from_episodes([(observations, actions)]).to_transitions(task_spaces)
