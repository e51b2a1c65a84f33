import numpy as np
import pytest
import torch
from neural_lifetimes import LINEAR_NETWORK, SMALL_REPLAY, Corridor
from tabular_lifetimes import create_lifetime
from vector_lifetimes import create_vector_job, evaluate_all_states, train_vector_agent

import headstart as hs

SMALL_PPO = LINEAR_NETWORK | {"n_steps": 8, "batch_size": 8, "learning_rate": 0.1}


class Imitation(hs.LossTerm):
    """Pulls one output toward a teacher's, much more strongly than the learner's own loss does."""

    teacher: hs.StateDict
    output_name: str = "logits"

    def build(self, context):
        teacher = context.load_policy(self.teacher)

        def compute_loss(minibatch, outputs):
            errors = getattr(outputs, self.output_name) - getattr(teacher(minibatch), self.output_name)
            return 1e4 * errors.square().mean()

        return compute_loss


class FunctionTerm(hs.LossTerm):
    function: object

    def build(self, context):
        return self.function


class CustomDQN(hs.DQN):
    def build(self, *arguments):
        return super().build(*arguments)


@pytest.mark.parametrize(
    ("learner", "components", "expected"),
    [
        (hs.PPO(), [], None),
        (hs.PPO(n_envs=3), [], 3),
        (hs.PPO(recurrent="gru"), [], 1),
        (hs.DQN(device="cuda"), [], 1),
        (hs.DQN(), [Imitation(teacher={})], 1),
        (hs.A3C(approximator="torch", device="cuda"), [], None),
        (CustomDQN(approximator="torch", device="cuda"), [], None),
    ],
)
def test_capabilities_select_backend(learner, components, expected):
    assert create_vector_job(Corridor(), learner, 1, components=components).env_count == expected


def test_unsupported_combinations_are_rejected():
    spaces = Corridor().get_spaces()
    with pytest.raises(hs.InputError, match="overrides `build`"):
        CustomDQN(n_envs=2).check(spaces)
    for learner in (hs.Reinforce(), CustomDQN()):
        with pytest.raises(hs.InputError, match="cannot use the loss_term"):
            learner.check_components([Imitation], "imitation", spaces)
    with pytest.raises(hs.InputError, match="sequence_length=16 must divide n_steps=20"):
        hs.PPO.parse({"recurrent": "gru", "n_steps": 20})
    with pytest.raises(hs.InputError, match="single-environment loop"):
        create_lifetime(Corridor(), hs.PPO(recurrent="gru"))
    with pytest.raises(hs.InputError, match="n_steps would make a buffer of"):
        hs.PPO(n_envs=1000, n_steps=10**6).check(spaces)
    with pytest.raises(hs.InputError, match="buffer_size would make a buffer of"):
        hs.DQN(n_envs=2, buffer_size=10**9).check(spaces)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_gpu_is_rejected():
    with pytest.raises(hs.InputError, match="torch finds no CUDA device"):
        hs.PPO(device="cuda").check(Corridor().get_spaces())


@pytest.mark.parametrize(
    ("learner", "network_name", "output_name"),
    [
        (hs.PPO(**SMALL_PPO), "policy", "logits"),
        (hs.DQN(**SMALL_REPLAY | LINEAR_NETWORK | {"learning_rate": 0.1}, epsilon=1), "q", "q_values"),
        (hs.SAC(**SMALL_REPLAY | LINEAR_NETWORK | {"learning_rate": 0.1}, train_freq=4), "actor", "mean"),
    ],
    ids=["ppo", "dqn", "sac"],
)
def test_loss_term_reproduces_teacher(learner, network_name, output_name):
    env = Corridor(continuous=learner.name == "sac", max_steps=2)
    teacher = {f"{network_name}.0.weight": np.zeros((2, 5)), f"{network_name}.0.bias": np.array([-0.7, 0.4])}
    term = Imitation(teacher=teacher, output_name=output_name)
    learner = learner.replace({"learning_rate_schedule": "linear"})
    agent, _ = train_vector_agent(env, learner, 500, components=[term])
    outputs = getattr(evaluate_all_states(agent), output_name)[0].numpy()
    assert outputs == pytest.approx([-0.7, 0.4][: len(outputs)], abs=0.02)
    assert "loss_term" in agent.get_diagnostics()


def test_loss_term_receives_minibatch_and_progress():
    calls = []

    def record_arguments(minibatch, outputs):
        calls.append(minibatch.progress.item())
        assert minibatch.features.sum(dim=1).tolist() == [1] * 8
        assert minibatch.action_mask.shape == outputs.logits.shape == (8, 2)
        return 0 * outputs.values.sum()

    learner = hs.PPO(**SMALL_PPO, n_epochs=1, n_envs=1)
    _, result = train_vector_agent(
        Corridor(), learner, 32, components=[FunctionTerm(function=record_arguments)]
    )
    _, expected = train_vector_agent(Corridor(), learner, 32)
    assert calls == [0.25, 0.5, 0.75, 1]
    np.testing.assert_equal(result["parameters"], expected["parameters"])


def test_loss_term_must_return_scalar():
    term = FunctionTerm(function=lambda minibatch, outputs: outputs.values)
    with pytest.raises(hs.InputError, match=r"no axes, but got the shape \(8,\)"):
        train_vector_agent(Corridor(), hs.PPO(**SMALL_PPO), 8, components=[term])


def test_recurrent_learner_loads_saved_prior_and_rejects_advisor(tmp_path):
    learner = {"name": "ppo", "recurrent": "gru", "recurrent_size": 4, "net_arch": [4]}
    config = {"env": "chain", "budget": "smoke", "jobs": 1, "baseline": False, "eval": {"steps": 20}}
    with pytest.raises(hs.InputError, match="advisor cannot train with a recurrent learner"):
        hs.compare(**config, learner=learner, method="advisor")
    source_run = hs.compare(**config, learner=learner, method="fine_tune", source={"steps": 20})
    source_run.prior.save(tmp_path / "prior")
    run = hs.compare(**config, learner=learner, prior=str(tmp_path / "prior"))
    assert run.prior.parameters["policy.cell.weight_hh"].shape == (12, 4)
