"""The execution of one primitive step of a choice, for the lifetime loop and the Gymnasium wrapper."""

import numpy as np

from headstart.jit import force_inline
from headstart.priors.base import Repertoire
from headstart.step import Dynamics, Step


@force_inline
def execute_step(
    dynamics: Dynamics, repertoire: Repertoire, step: Step, max_steps: int, rng: np.random.Generator
) -> None:
    """Take the next action of `step.choice`. Afterwards, `step.ends_choice` says whether it has ended."""
    repertoire.write_action(step, rng)
    dynamics.step(step, rng)
    step.read_observation(dynamics)
    step.time += 1
    step.elapsed += 1
    step.truncated = step.truncated or step.time == max_steps
    step.completed = repertoire.should_terminate(step, rng)
