"""The forward filter over the running option, against enumeration, finite differences and simulation."""

import itertools

import numpy as np
import pytest
import torch

import headstart as hs
from headstart.methods.options.filter import compute_smoothed_posteriors, run_filter
from headstart.methods.options.validation import OptionProcess
from headstart.priors.skills.options import TabularOptionActionSet


def sample_filter_inputs(step_count, option_count, seed):
    rng = np.random.default_rng(seed)
    pi = rng.dirichlet(np.ones(option_count), step_count)
    mu, beta = rng.uniform(0.05, 0.95, (2, step_count, option_count))
    return tuple(map(torch.from_numpy, (pi, np.log(mu), beta)))


def enumerate_latent_sequences(pi, log_mu, beta):
    """Yield the joint probability with the actions, and the terminations, of every latent sequence."""
    step_count, option_count = pi.shape
    for options in itertools.product(range(option_count), repeat=step_count):
        for terminations in itertools.product((0, 1), repeat=step_count):
            probability = 1.0
            for t, option in enumerate(options):
                probability *= pi[t, option] if t == 0 or terminations[t - 1] else option == options[t - 1]
                probability *= np.exp(log_mu[t, option])
                probability *= beta[t, option] if terminations[t] else 1 - beta[t, option]
            yield probability, terminations


@pytest.mark.parametrize("seed", range(3))
def test_filter_matches_enumeration(seed):
    inputs = sample_filter_inputs(4, 3, seed)
    episode_starts = np.arange(4) == 0
    log_z, e = run_filter(*inputs, episode_starts)
    for step_count in range(1, 5):
        sequences = enumerate_latent_sequences(*(tensor[:step_count].numpy() for tensor in inputs))
        probabilities, terminations = map(np.array, zip(*sequences, strict=True))
        total = probabilities.sum()
        expected_terminations = probabilities @ terminations / total
        assert float(log_z[:step_count].sum().exp()) == pytest.approx(total, rel=1e-12)
        assert float(e[step_count - 1]) == pytest.approx(expected_terminations[-1], rel=1e-12)
    option_probabilities, start_probabilities = compute_smoothed_posteriors(*inputs, episode_starts)
    smoothed_terminations = start_probabilities[1:].sum(axis=1)
    assert option_probabilities.sum(axis=1) == pytest.approx(np.ones(4))
    assert smoothed_terminations == pytest.approx(expected_terminations[:-1])
    assert smoothed_terminations != pytest.approx(e[:-1].numpy(), abs=1e-3)


def test_filter_treats_batched_episodes_independently():
    inputs = sample_filter_inputs(9, 3, 0)
    batched_outputs = run_filter(*inputs, np.isin(np.arange(9), (0, 4)))
    single_outputs = run_filter(*(tensor[4:] for tensor in inputs), np.arange(5) == 0)
    for batched, single in zip(batched_outputs, single_outputs, strict=True):
        assert torch.equal(batched[4:], single)


def test_filter_gradient_matches_finite_differences():
    inputs = [tensor.requires_grad_() for tensor in sample_filter_inputs(7, 3, 1)]
    episode_starts = np.isin(np.arange(7), (0, 3))
    assert torch.autograd.gradcheck(lambda *tensors: run_filter(*tensors, episode_starts), inputs)


def test_filter_does_not_underflow_on_long_episodes():
    pi, log_mu, beta = (tensor.requires_grad_() for tensor in sample_filter_inputs(10_000, 4, 2))
    log_z, e = run_filter(pi, log_mu - 800, beta, np.arange(10_000) == 0)
    (log_z.sum() - e.sum()).backward()
    assert -801 < float(log_z.mean().detach()) < -800
    for tensor in (pi, log_mu, beta):
        assert tensor.grad.isfinite().all()
        assert tensor.grad[:5].abs().sum() > 0.1


def test_filter_matches_monte_carlo_estimates():
    env = hs.Chain(length=7, start=3, slip=0.2)
    rng = np.random.default_rng(0)
    policies = rng.dirichlet([0.3, 0.3], (7, 4))
    beta = rng.uniform(0, 0.6, (7, 4))
    options = TabularOptionActionSet.from_tables(policies, beta, np.ones(beta.shape, bool), 0.0)
    process = OptionProcess.from_options(env.get_model(), options, rng)
    checks = [process.check_filter(4, 100_000, rng) for _ in range(5)]
    for _, *estimates in checks:
        for estimate in estimates:
            assert abs(estimate.sampled - estimate.exact) < 4 * estimate.standard_error
    assert any(
        abs(smoothed.sampled - filtered.exact) > 6 * smoothed.standard_error
        for _, _, filtered, smoothed in checks
    )
