"""What can be checked of the CUDA paths without a GPU."""

import sys

import numpy as np
import pytest
import torch
from conftest import CHECKOUT
from torch.utils._python_dispatch import TorchDispatchMode

from headstart.learners.vectorized import agent as agent_module
from headstart.learners.vectorized import device

sys.path.append(str(CHECKOUT / "scripts"))
import check_cuda

# These read a tensor's value on the host, or create a tensor from host data.
UNRECORDABLE_OPERATIONS = ("_local_scalar_dense", "nonzero", "lift_fresh", "masked_select", "equal")


class OperationTape(TorchDispatchMode):
    """Records torch operations with their arguments, and replays them without Python, like a CUDA graph."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        assert operation.overloadpacket.__name__ not in UNRECORDABLE_OPERATIONS
        results = operation(*arguments, **keywords or {})
        self.calls.append((operation, arguments, keywords or {}, results))
        return results

    @torch.no_grad()
    def replay(self):
        for operation, arguments, keywords, results in self.calls:
            if not operation.is_view:
                new_results = operation(*arguments, **keywords)
                for result, new_result in zip(list_tensors(results), list_tensors(new_results), strict=True):
                    result.data.copy_(new_result)


def list_tensors(value):
    values = value if isinstance(value, list | tuple) else [value]
    return [value for value in values if isinstance(value, torch.Tensor)]


class TapedFunction:
    def __init__(self, function):
        self.function = function
        self.recordings = {}

    def __call__(self, inputs):
        shapes = tuple(tensor.shape for tensor in inputs.values())
        if recording := self.recordings.get(shapes):
            for name, tensor in inputs.items():
                recording.inputs[name].copy_(tensor)
            recording.graph.replay()
        else:
            inputs = {name: tensor.clone() for name, tensor in inputs.items()}
            with OperationTape() as tape:
                recording = device._Recording(inputs, self.function(inputs), tape)
            self.recordings[shapes] = recording
        return recording.outputs


@pytest.mark.parametrize("name", check_cuda.build_cases())
def test_replayed_operations_match_eager_run(name, monkeypatch):
    """Acting and updates depend on no Python state, and work with padded rows and packed transfers."""
    job = check_cuda.create_case_job(check_cuda.build_cases()[name])
    expected = check_cuda.train_agent(job)
    initialize = agent_module.TorchAgent.__init__

    def initialize_with_tapes(agent, *arguments, **keywords):
        initialize(agent, *arguments, **keywords)
        agent.uses_graphs = True
        agent.run_inference = TapedFunction(agent.run_acting_pass)
        agent.run_update = TapedFunction(agent.update_networks)

    def upload_packed(arrays, device_name):
        return device.transfer_packed(device.upload_arrays(arrays, device_name), device_name)

    monkeypatch.setattr(agent_module.TorchAgent, "__init__", initialize_with_tapes)
    for module_name in ("agent", "observations", "ppo", "replay_buffer", "rollout", "storage"):
        monkeypatch.setattr(f"headstart.learners.vectorized.{module_name}.upload_arrays", upload_packed)
    check_cuda.compare_results(check_cuda.train_agent(job), expected, 0.01, name)


@pytest.mark.parametrize("name", check_cuda.build_checks())
def test_dry_run_passes(name):
    """This includes resuming each torch agent from a checkpoint, which must be exact."""
    assert check_cuda.run_check(name, "cpu")


def test_failed_check_is_reported_and_later_ones_run(monkeypatch, capsys):
    def compare_unequal(device_name, directory):
        check_cuda.compare_results({"loss": np.array(1.1)}, {"loss": np.array(1.0)}, 0.01, "label")

    monkeypatch.setattr(
        check_cuda, "build_checks", lambda: {"first": compare_unequal, "second": lambda *_: None}
    )
    monkeypatch.setattr(sys, "argv", ["check_cuda.py", "--device", "cpu", "first", "second"])
    with pytest.raises(SystemExit, match="True"):
        check_cuda.main()
    output = capsys.readouterr().out
    assert "label: loss" in output and "ok second" in output and "1 of 2 checks passed. first" in output
