"""Transfers from the host to the learner's device, and the replay of functions as CUDA graphs."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch

Tensors = dict[str, torch.Tensor]

_ALIGNMENT = 16  # bytes
_WARMUP_CALL_COUNT = 3


def upload_arrays(arrays: Mapping[str, np.ndarray], device: str) -> Tensors:
    """Return `arrays` as tensors on `device`. On the CPU they may share the arrays' memory."""
    tensors = {name: torch.from_numpy(np.asarray(array, order="C")) for name, array in arrays.items()}
    return tensors if device == "cpu" else transfer_packed(tensors, device)


def transfer_packed(tensors: Tensors, device: str) -> Tensors:
    """Copy host `tensors` to `device` in one asynchronous transfer, through pinned memory.

    torch's host allocator does not reuse the pinned block before the transfer has finished.
    """
    spans = []
    byte_count = 0
    for tensor in tensors.values():
        spans.append(slice(byte_count, byte_count + tensor.nbytes))
        byte_count += tensor.nbytes + -tensor.nbytes % _ALIGNMENT
    host_bytes = torch.empty(byte_count, dtype=torch.uint8, pin_memory=device != "cpu")
    host_array = host_bytes.numpy()
    for tensor, span in zip(tensors.values(), spans, strict=True):
        host_array[span] = tensor.numpy().reshape(-1).view(np.uint8)
    device_bytes = host_bytes.to(device, non_blocking=True)
    return {
        name: device_bytes[span].view(tensor.dtype).view(tensor.shape)
        for (name, tensor), span in zip(tensors.items(), spans, strict=True)
    }


@dataclass
class _Recording:
    """The graph for one set of input shapes, and the tensors that it reads and writes."""

    inputs: Tensors
    outputs: Tensors
    graph: torch.cuda.CUDAGraph | None = None
    call_count: int = 0


class GraphedFunction:
    """A function of named CUDA tensors that is recorded once for each set of shapes, and then replayed.

    The function must not synchronize with the host, must modify lasting state only in place, and must return
    detached tensors. They are valid until the next call. The first calls run eagerly, which initializes
    cuBLAS and cuDNN. Recording executes nothing, so each call takes effect exactly once.
    """

    def __init__(self, function: Callable[[Tensors], Tensors]) -> None:
        self.function = function
        self.recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self.stream = torch.cuda.Stream()  # the default stream cannot be recorded

    def __call__(self, inputs: Tensors) -> Tensors:
        shapes = tuple(tensor.shape for tensor in inputs.values())
        if shapes not in self.recordings:
            static_inputs = {name: torch.empty_like(tensor) for name, tensor in inputs.items()}
            self.recordings[shapes] = _Recording(static_inputs, {})
        recording = self.recordings[shapes]
        for name, tensor in inputs.items():
            recording.inputs[name].copy_(tensor)
        recording.call_count += 1
        if recording.call_count <= _WARMUP_CALL_COUNT:
            return self._run_eagerly(recording.inputs)
        if recording.graph is None:
            gc.collect()  # destroying an earlier agent's graph during a recording is an error
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                recording.outputs = self.function(recording.inputs)
            recording.graph = graph
        recording.graph.replay()
        return recording.outputs

    def _run_eagerly(self, inputs: Tensors) -> Tensors:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            outputs = self.function(inputs)
        torch.cuda.current_stream().wait_stream(self.stream)
        return outputs
