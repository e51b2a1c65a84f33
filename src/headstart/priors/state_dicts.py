"""Restoring a torch module from the arrays in a component."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from headstart.base.errors import InputError

if TYPE_CHECKING:
    import torch


def restore_module[M: torch.nn.Module](module: M, arrays: Mapping[str, np.ndarray]) -> M:
    """Copy `arrays`, the value of a `StateDict` field, into `module`, and return it in evaluation mode."""
    import torch

    try:
        module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"The stored arrays do not fit the module. {reason:.500}") from None
    return module.eval()
