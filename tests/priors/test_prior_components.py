"""Priors as mappings from role to component, and the shaping example's custom component."""

import dataclasses
import importlib
from typing import ClassVar

import numpy as np
import pytest
from conftest import CHECKOUT

import headstart as hs
from headstart.base.budget import UNLIMITED
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime
from headstart.jit import can_compile
from headstart.priors.base import Component, StateDict

CHAIN = sample_task_env(hs.Chain(), 0)
ACTIONS = CHAIN.get_spaces().actions


class Encoder(Component):
    role: ClassVar[str] = "encoder"
    kind: ClassVar[str] = "test_encoder"
    weights: StateDict


ENCODER = Encoder(weights={"bias": np.ones(2)})


class EncoderLearner(hs.QLearning):
    consumes: ClassVar = (*hs.QLearning.consumes, Encoder)


class EncoderMethod(hs.Method):
    name: str = "encoder"
    provides: ClassVar = (Encoder,)

    def extract(self, source, rng):
        raise AssertionError("training started")


@pytest.fixture
def shaping(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "examples")
    return importlib.import_module("shaping")


def run_lifetime(env, learner, prior, episode_count=30):
    lifetime = Lifetime.create(env, learner, prior, episode_count, np.random.default_rng(0))
    lifetime.run_steps(UNLIMITED, UNLIMITED)
    return lifetime


def test_component_round_trips_a_torch_state_dict(tmp_path):
    import torch

    def create_module():
        return torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2)).eval()

    original = create_module()
    restored = create_module()
    hs.Prior(ACTIONS, components=[Encoder(weights=original.state_dict())]).save(tmp_path)
    weights = hs.load(tmp_path).components["encoder"].weights
    restored.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    assert torch.equal(restored(torch.ones(1, 3)), original(torch.ones(1, 3)))


def test_unconsumed_component_is_an_error_before_training():
    with pytest.raises(hs.InputError, match="learner=q_learning cannot use the encoder"):
        hs.compare(env="chain", method=EncoderMethod(), budget="smoke", jobs=1)


def test_lifetime_accepts_only_components_that_the_learner_consumes():
    prior = hs.Prior(ACTIONS, components=[ENCODER])
    assert run_lifetime(CHAIN, EncoderLearner(), prior).is_finished
    with pytest.raises(hs.InputError, match="cannot use the encoder"):
        run_lifetime(CHAIN, hs.QLearning(), prior)


def test_unregistered_component_loads_and_saves_but_cannot_be_used(tmp_path, monkeypatch):
    prior = hs.Prior(ACTIONS, components=[ENCODER])
    prior.save(tmp_path / "original")
    with monkeypatch.context() as patch:
        patch.delitem(Component.kinds, Encoder.kind)
        loaded = hs.load(tmp_path / "original")
    loaded.save(tmp_path / "copy")
    assert loaded.content_hash == hs.load(tmp_path / "copy").content_hash == prior.content_hash
    with pytest.raises(hs.InputError, match="unknown kind 'test_encoder'"):
        run_lifetime(CHAIN, EncoderLearner(), loaded)


def test_component_without_its_own_kind_is_not_stored_as_its_parent(tmp_path):
    class DerivedEncoder(Encoder):
        pass

    with pytest.raises(hs.InputError, match="DerivedEncoder cannot be stored"):
        hs.Prior(ACTIONS, components=[DerivedEncoder(weights={})]).save(tmp_path)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"skills": ENCODER}, "not Skills"),
        ({"components": [hs.MacroSet(), hs.MacroSet()]}, "two for 'skills'"),
        ({"components": {"teacher": ENCODER}}, "but the keys"),
        ({"components": [np.ones(2)]}, "ndarray is not"),
    ],
)
def test_prior_rejects_invalid_components(arguments, message):
    with pytest.raises(hs.InputError, match=message):
        hs.Prior(ACTIONS, **arguments)


def test_merge_with_and_replace_retain_other_roles():
    prior = hs.Prior(ACTIONS, components=[ENCODER]).merge_with(hs.Prior(ACTIONS, explorer=hs.Weighted()))
    assert list(prior.components) == ["encoder", "explorer"]
    assert list(dataclasses.replace(prior, explorer=None).components) == ["encoder"]


def test_shaping_equals_initializing_values_with_the_potentials(shaping):
    """Wiewiora (2003). Integers keep the arithmetic exact, so that ties break identically."""
    env = sample_task_env(hs.FourRooms(size=9, slip=0, max_steps=60), 0)
    spaces = env.get_spaces()
    learner = hs.QLearning(gamma=1, step_size=1)
    potentials = np.random.default_rng(0).integers(-8, 8, spaces.states).astype(float)
    shaped_prior = hs.Prior(spaces.actions, components=[shaping.Potentials(values=potentials)])
    initial_values = {"values": np.repeat(potentials[:, None], 4, axis=1)}
    shaped = run_lifetime(env, learner, shaped_prior)
    initialized = run_lifetime(env, learner, hs.Prior(spaces.actions, parameters=initial_values))
    unshaped = run_lifetime(env, learner, hs.Prior(spaces.actions))
    assert can_compile(shaped)
    assert shaped.returns.tolist() == initialized.returns.tolist() != unshaped.returns.tolist()
    assert np.array_equal(shaped.agent.values + potentials[:, None], initialized.agent.values)


@pytest.mark.parametrize(
    "learner", [hs.QLearning(epsilon=1), hs.DQN(epsilon=1, learning_starts=0)], ids=["table", "dqn"]
)
def test_shaping_changes_learning_but_not_the_scored_return(shaping, learner):
    potentials = shaping.Potentials(values=np.arange(CHAIN.get_spaces().states, dtype=float))
    shaped = run_lifetime(CHAIN, learner, hs.Prior(ACTIONS, components=[potentials]), 3)
    unshaped = run_lifetime(CHAIN, learner, hs.Prior(ACTIONS), 3)
    assert shaped.returns.tolist() == unshaped.returns.tolist()  # the actions are random, so equal
    with pytest.raises(AssertionError):
        np.testing.assert_equal(shaped.agent.parameters(), unshaped.agent.parameters())


def test_shaping_prior_gives_the_same_results_after_save_and_load(shaping, tmp_path):
    settings = {"env": "four_rooms", "budget": "smoke", "jobs": 1}
    run = hs.compare(method=shaping.Shaping(), **settings)
    run.prior.save(tmp_path)
    reloaded_run = hs.compare(prior=tmp_path, **settings)
    assert reloaded_run.metrics["shaping saved"]["mean_return"] == run.metrics["shaping"]["mean_return"]
    assert run.metrics["shaping"]["mean_return"] != run.metrics["none"]["mean_return"]
