"""Learning from images: convolutional networks, frame storage and the sequential protocol."""

import numpy as np
import pytest
import torch
from neural_lifetimes import get_torch_gradient
from tabular_lifetimes import create_lifetime
from torch import nn

import headstart as hs
from headstart.base.frame_store import decode_pixels
from headstart.base.serialization import read_tree, write_tree
from headstart.execution import cache
from headstart.execution.lifetime import run_loop
from headstart.networks.config import NetworkConfig
from headstart.spaces import Actions, Spaces

TINY_CNN = {"approximator": "conv", "channels": (2, 2), "net_arch": (4,)}
SMOKE_RUN = {"budget": "smoke", "jobs": 1}


@pytest.mark.parametrize("shape", [(4, 36, 40), (36, 40, 4)], ids=["channels first", "channels last"])
def test_conv_network_matches_torch_reference(shape):
    spaces = Spaces(Actions.from_count(2), np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8))
    rng = np.random.default_rng(0)
    network = NetworkConfig(approximator="conv", channels=(3, 5), net_arch=(7,)).build_network(spaces, 2, rng)
    network.set_flat_parameters(0.1 * rng.standard_normal(len(network.get_flat_parameters()), np.float32))
    convolutions = (nn.Conv2d(4, 3, 8, 4), nn.ReLU(), nn.Conv2d(3, 5, 4, 2), nn.ReLU())
    reference = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(45, 7), nn.ReLU(), nn.Linear(7, 2))
    nn.utils.vector_to_parameters(torch.tensor(network.get_flat_parameters()), reference.parameters())
    images = torch.tensor(rng.random((3, *shape), np.float32))
    expected = reference(images if shape[0] == 4 else images.permute(0, 3, 1, 2))
    expected.sum().backward()

    outputs, activations = network.forward(images.flatten(1).numpy())
    network.backward(activations, np.ones_like(outputs))
    assert outputs == pytest.approx(expected.detach().numpy(), abs=1e-5)
    assert network.adam_parameters.gradient == pytest.approx(get_torch_gradient(reference), abs=1e-4)


def test_frames_are_stored_once_in_memory_and_on_disk(tmp_path):
    step_count = 300
    lifetime = create_lifetime(hs.Driving(), hs.DQN(**TINY_CNN, buffer_size=1000), 99, recording=step_count)
    run_loop(lifetime, step_count, 99)
    observations = lifetime.recorder.buffer.features.copy()
    replay_buffer = lifetime.agent.replay_buffer
    transitions = lifetime.recorder.flush_transitions()
    assert np.array_equal(decode_pixels(replay_buffer.features[:step_count]), observations)
    for storage in (replay_buffer, transitions):
        tables = (storage.features, storage.next_features)
        frame_ids = {id(frame) for table in tables for frame in table[:step_count].flat}
        assert step_count < len(frame_ids) <= step_count + lifetime.step.episode + 1

    path = tmp_path / "transitions"
    write_tree(path, vars(transitions))
    assert path.stat().st_size < 1.1 * step_count * 80 * 80
    assert np.array_equal(decode_pixels(read_tree(path)["features"]), observations)


@pytest.mark.parametrize("learner", [{"name": "a3c"}, {"name": "ppo"}], ids=str)
def test_image_options_run_every_stage_and_report_small_budget(tmp_path, learner):
    config = {"env": "breakout", "learner": TINY_CNN | learner, **SMOKE_RUN}
    run = hs.compare(**config, method={"channels": [2, 2], "epochs": 3, "max_options": 2}, out=tmp_path)
    assert run.summary["stages"]["demonstrations"]["lifetimes"] == 2
    assert run.prior.skills.frame_count == 2
    assert "says little" in (tmp_path / "report" / "table.md").read_text()
    assert list((tmp_path / "report").glob("prior_options*.png"))
    curves = run.curves.to_pydict()
    assert sum(curves["decisions"]) < sum(curves["steps"])
    loaded_run = hs.compare(**config, prior=tmp_path)
    assert list(loaded_run.metrics.values()) == list(run.metrics.values())


def test_sequential_protocol_shares_initial_policy_trains_advisor_and_resumes(tmp_path, monkeypatch):
    config = {"env": "driving", "learner": TINY_CNN, "method": TINY_CNN, **SMOKE_RUN}
    uninterrupted = hs.compare(**config)
    assert uninterrupted.prior.parameters
    assert "sequential" in " ".join(uninterrupted.summary["notes"])
    assert len({arm["source_steps"] for arm in uninterrupted.summary["arms"].values()} - {0}) == 1
    assert uninterrupted.prior.explorer.weights[-15:].any()  # the output biases, which are initially 0

    save_checkpoint = cache.Checkpoint.save

    def interrupt_after_first_lifetime(checkpoint, tree):
        save_checkpoint(checkpoint, tree)
        if len(tree.get("logs", ())) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(cache.Checkpoint, "save", interrupt_after_first_lifetime)
    with pytest.raises(KeyboardInterrupt):
        hs.compare(**config, out=tmp_path)
    resumed = hs.compare(**config, out=tmp_path)
    assert resumed.curves.equals(uninterrupted.curves)
    assert resumed.prior.content_hash == uninterrupted.prior.content_hash


def test_stop_after_ends_lifetime_at_first_success():
    run = hs.compare(env="four_rooms", method="none", eval={"stop_after": 1, "episodes": 400}, budget="small")
    curves = run.curves.to_pydict()
    returns = np.reshape(curves["return"], (-1, 400))
    episode_counts = (np.reshape(curves["steps"], (-1, 400)) > 0).sum(axis=1)
    thresholds = np.array([[task["threshold"]] for task in run.summary["tasks"]])
    assert episode_counts.max() < 400
    assert np.array_equal((returns >= thresholds).argmax(axis=1) + 1, episode_counts)
    assert run.metrics["none"]["episodes_to_threshold"] == pytest.approx(episode_counts.mean())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"env": "breakout", "method": "eigenoptions"}, "cannot work on images"),
        ({"env": "driving", "tasks": {"n_source": 2}}, "n_source=1"),
        ({"env": "driving", "learner": {"name": "a3c", "workers": 2}}, "workers=1"),
        ({"env": "driving", "learner": {"n_envs": 2}}, "leave out learner.n_envs"),
        ({"env": "driving", "method": {"state_delta_window": 2}}, "on images it can observe only the state"),
        ({"env": "breakout", "eval": {"stop_after": 1}}, "counts as learned"),
        ({"env": "chain", "device": "cuda"}, "this run has none"),
    ],
)
def test_compare_rejects_unsupported_config(config, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(**config, budget="smoke")


def test_cuda_device_trains_or_raises_input_error():
    config = {"env": "breakout", "learner": TINY_CNN, "device": "cuda", **SMOKE_RUN}
    if torch.cuda.is_available():
        assert hs.compare(**config).prior.skill_names
    else:
        with pytest.raises(hs.InputError, match="finds no CUDA device"):
            hs.compare(**config)
