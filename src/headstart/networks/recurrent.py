"""A recurrent network: an encoder, a GRU or LSTM cell, and a linear output layer."""

import math
from typing import Literal

import numpy as np
import torch

CellType = Literal["gru", "lstm"]


class RecurrentNet(torch.nn.Module):
    """An encoder with `size` outputs, followed by tanh, a cell of that size and the module `head`.

    The state of an LSTM is its hidden vector followed by its cell vector.
    """

    def __init__(
        self,
        encoder: torch.nn.Module,
        cell_type: CellType,
        size: int,
        head: torch.nn.Module,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.size = size
        self.is_lstm = cell_type == "lstm"
        self.state_size = 2 * size if self.is_lstm else size
        self.encoder = encoder
        cell_class = torch.nn.LSTMCell if self.is_lstm else torch.nn.GRUCell
        self.cell = cell_class(size, size, device="meta")  # "meta" consumes no random numbers
        bound = 1 / math.sqrt(size)
        initial_values = {
            name: torch.from_numpy(rng.uniform(-bound, bound, tuple(parameter.shape)).astype(np.float32))
            for name, parameter in self.cell.named_parameters()
        }
        self.cell.load_state_dict(initial_values, assign=True)
        self.head = head

    def forward(
        self, inputs: torch.Tensor, states: torch.Tensor, restarts: torch.Tensor | None, length: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the outputs [row, output], and the final state of each sequence [row / length, state].

        Args:
            inputs: Consecutive sequences of `length` rows each.
            states: The stored state before each row. A sequence starts from that of its first row.
            restarts: Whether a later row also starts from its stored state, [row]. Unused if `length` is 1.
        """
        encodings = self.encoder(inputs).tanh().view(-1, length, self.size).unbind(1)
        states = states.view(-1, length, self.state_size)
        state = states[:, 0].contiguous()
        hidden_vectors = []
        for time, encoding in enumerate(encodings):
            if time > 0 and restarts is not None:
                state = torch.where(restarts[time::length, None], states[:, time], state)
            if self.is_lstm:
                hidden, memory = (vector.contiguous() for vector in state.chunk(2, dim=1))
                hidden, memory = self.cell(encoding, (hidden, memory))
                state = torch.hstack([hidden, memory])
            else:
                hidden = self.cell(encoding, state)
                state = hidden
            hidden_vectors.append(hidden)
        return self.head(torch.stack(hidden_vectors, dim=1).view(-1, self.size)), state
