"""Saving and loading priors."""

import json
import pickle

import numpy as np
import pytest

import headstart as hs
from headstart.envs.tabular.grid_layout import ACTIONS
from headstart.priors.base import Component

PRIOR = hs.Prior(
    ACTIONS,
    hs.MacroSet(macros=((0, 0, 0), (1, 0))),
    hs.Weighted(probabilities=(0, 0, 0, 0, 0.1, 0.9)),
    {"values": np.arange(6.0).reshape(3, 2).T},
    method="manual",
    details={"curve": np.ones(3), "note": "é"},
)


def make_json_editor(**changes):
    return lambda data: json.dumps(json.loads(data) | changes).encode()


def test_load_restores_a_saved_prior_from_any_of_its_paths(tmp_path):
    directory = tmp_path / "prior"
    PRIOR.save(directory)
    for path in (tmp_path, directory, directory / "prior.json"):
        loaded = hs.load(path)
        assert (loaded.skills, loaded.explorer, loaded.method) == (PRIOR.skills, PRIOR.explorer, "manual")
        assert np.array_equal(loaded.parameters["values"], PRIOR.parameters["values"])
        assert loaded.details["curve"].tolist() == [1, 1, 1]
        assert loaded.details["note"] == "é"
    assert sorted(path.name for path in directory.iterdir()) == ["arrays.safetensors", "prior.json"]


@pytest.mark.parametrize(
    "filename, corrupt_bytes, message",
    [
        ("prior.json", lambda data: data[:50], "not JSON"),
        ("prior.json", lambda data: b"[]", "corrupt or unrecognized"),
        ("prior.json", lambda data: b"{}", "'format' is missing"),
        ("prior.json", make_json_editor(format=3), "format 3"),
        ("prior.json", make_json_editor(components={}), "checksum"),
        ("prior.json", make_json_editor(actions={"names": 5}), "actions.names"),
        ("arrays.safetensors", lambda data: data[:-4], "corrupt or unrecognized"),
        ("arrays.safetensors", lambda data: data.replace(np.float64(5).tobytes(), bytes(8)), "checksum"),
        ("arrays.safetensors", lambda data: pickle.dumps({}), "corrupt or unrecognized"),
    ],
)
def test_load_rejects_a_corrupt_prior(filename, corrupt_bytes, message, tmp_path):
    PRIOR.save(tmp_path)
    path = tmp_path / filename
    path.write_bytes(corrupt_bytes(path.read_bytes()))
    with pytest.raises(hs.InputError, match=message):
        hs.load(tmp_path)


def test_load_explains_how_to_import_unregistered_skills(tmp_path, monkeypatch):
    PRIOR.save(tmp_path)
    monkeypatch.delitem(Component.kinds, "macros")
    with pytest.raises(hs.InputError, match=r"^The prior's skills .* kind 'macros'.* add method=NAME"):
        hs.load(tmp_path)


def test_loaded_prior_reproduces_the_metrics_of_its_run(tmp_path):
    original_run = hs.compare(env="chain", method="macros_lzw", budget="smoke", out=tmp_path)
    for prior in (tmp_path, original_run.prior):
        run = hs.compare(env="chain", prior=prior, budget="smoke")
        assert run.metrics["macros_lzw saved"] == original_run.metrics["macros_lzw"]
        assert "source" not in run.summary["stages"]
    with pytest.raises(hs.InputError, match=r"made for 2 discrete actions \(r, l\), but .* 4 discrete"):
        hs.compare(env="four_rooms", prior=tmp_path)
