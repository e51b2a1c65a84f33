"""The library settings that apply during a run."""

import torch

from headstart.networks.threads import limit_threads, limit_torch_threads


def test_cudnn_is_deterministic_inside_run_only(monkeypatch):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(cudnn, "deterministic", False)
    monkeypatch.setattr(cudnn, "benchmark", True)
    limit_torch_threads()
    assert (cudnn.deterministic, cudnn.benchmark) == (False, True)
    with limit_threads():
        limit_torch_threads()
        assert (cudnn.deterministic, cudnn.benchmark) == (True, False)
    assert (cudnn.deterministic, cudnn.benchmark) == (False, True)
