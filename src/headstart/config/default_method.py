"""The method of a run on a Gymnasium-backed environment whose config names none."""

import contextlib
import itertools
from typing import Any

import numpy as np

from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.config.experiment import ExperimentConfig
from headstart.envs.base import Env
from headstart.envs.distributions import sample_variation
from headstart.envs.tasks import Tasks
from headstart.learners.base import Learner
from headstart.spaces import Spaces

_EXAMPLE_COUNT = 8  # of each task distribution


def select_default_method(baseline: ExperimentConfig) -> str:
    """Return `fine_tune` if one agent fits all the tasks of `baseline`, and otherwise `macros_bpe`.

    Each trains once on the source tasks. A search over trial lifetimes is too slow without compilation.
    """
    if baseline.demos:
        return "macros_bpe"
    pairs = itertools.pairwise(_list_example_spaces(baseline.env, baseline.tasks))
    is_shared = all(_is_compatible(*pair, baseline.learner) for pair in pairs)
    return "fine_tune" if is_shared else "macros_bpe"


def _is_compatible(first: Spaces, second: Spaces, learner: Learner) -> bool:
    """Return whether the parameters that `learner` has on one of these spaces apply to the other."""
    if first.low.shape != second.low.shape:
        return False
    tables: list[Any] = [first.state_features, second.state_features]
    return learner.uses_features or np.array_equal(*tables)


def _list_example_spaces(env: Env, tasks: Tasks) -> list[Spaces]:
    """Return the spaces of examples of each task distribution, which do not depend on the run's seed."""
    rng = make_rng("default method")
    spaces = []
    for overrides in (tasks.source, *(tasks.heldout or {"": {}}).values()):
        for index in range(_EXAMPLE_COUNT):
            params = sample_variation(tasks.vary | overrides, index, rng)
            with contextlib.suppress(InputError):  # planning the run reports an invalid task
                spaces.append(env.with_params(params).get_spaces())
    return spaces
