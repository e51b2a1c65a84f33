import numpy as np
import pytest

import headstart as hs
from headstart.buffers.recorder import Transitions
from headstart.execution.lifetime import Lifetime, run_loop
from headstart.methods.macros.evaluation import MonteCarloEvaluator
from headstart.methods.macros.models import LinearGaussianModel, estimate_tabular_model


def test_tabular_model_estimate_converges_to_true_model():
    env = hs.Chain(length=6, start=2, slip=0.3)
    prior = hs.Prior(env.get_spaces().actions)
    rng = np.random.default_rng(0)
    lifetime = Lifetime.create(env, hs.QLearning(epsilon=1), prior, 10**5, rng, recorder_capacity=10**5)
    run_loop(lifetime, 10**5, 10**5)
    model = estimate_tabular_model(lifetime.recorder.flush_transitions(), 6, 2)
    assert model.terminal.tolist() == env.get_model().terminal.tolist()
    expected_q_values = env.get_model().compute_optimal_q_values(0.9)
    assert model.compute_optimal_q_values(0.9) == pytest.approx(expected_q_values, rel=0.03)


def test_linear_gaussian_model_recovers_parameters_and_utilities():
    rng = np.random.default_rng(0)
    features = rng.uniform(-20, 20, (20_000, 1))
    actions = rng.integers(2, size=20_000)
    next_features = 0.9 * features + np.array([[1.0], [-1.0]])[actions] + rng.normal(0, 0.5, features.shape)
    columns = dict.fromkeys(Transitions.__dataclass_fields__.keys() - {"info", "action_mask"}, actions)
    transitions = Transitions(**columns | {"features": features, "next_features": next_features})
    model = LinearGaussianModel.from_transitions(transitions, 2)
    parameters = [model.weights.item(), *model.action_biases.ravel(), abs(model.noise_scale.item())]
    assert parameters == pytest.approx([-0.1, 1, -1, 0.5], abs=0.02)

    # Action 1 is worse by 5 + x, and after one step of action 0 from x = 2 the mean x is 2.8.
    evaluator = MonteCarloEvaluator(model, lambda x: np.hstack([x, -5 + 0 * x]), 0.5, np.array([[2.0]]), 5000)
    utilities = evaluator.compute_utilities([(0, 0), (1,), (0, 1)], rng)
    assert utilities == pytest.approx([2, -5, 2 - 0.5 * 7.8], abs=0.03)
