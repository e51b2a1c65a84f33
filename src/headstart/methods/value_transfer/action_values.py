"""The transfer of a table of action values, and the method that takes the source tasks' maximum."""

import numpy as np

from headstart.base.errors import InputError
from headstart.learners.base import Learner
from headstart.methods.base import Method
from headstart.methods.source import Source
from headstart.priors.prior import Prior
from headstart.priors.reward_transforms import StatePotentials


def _has_value_table(learner: Learner) -> bool:
    return learner.has_action_values and not learner.uses_features


def check_value_transfer(method: Method, source: Source, hint: str) -> None:
    """Raise `InputError`, which ends in `hint`, unless `build_value_prior` applies to `source`."""
    spaces = source.tasks[0].env.get_spaces()
    if not spaces.states or not spaces.actions.discrete or source.context.states_differ:
        raise InputError(
            f"method={method.name} gives learner={source.learner.name} a table of values, which needs "
            f"discrete actions and the same discrete states in every task. {hint}"
        )
    if not _has_value_table(source.learner):
        source.learner.check_components([StatePotentials], method.name, spaces)


def build_value_prior(source: Source, action_values: np.ndarray) -> Prior:
    """Return Q[state, action] as initial values for a learner with such a table, and else as shaping."""
    if _has_value_table(source.learner):
        return Prior(source.actions, parameters={"values": action_values})
    return Prior(source.actions, components=[StatePotentials(potentials=action_values.max(axis=1))])


class MaxQInit(Method):
    """The maximum of the source tasks' action values, as the initial values (Abel et al., 2018)."""

    name: str = "max_q_init"

    def check(self, source: Source) -> None:
        check_value_transfer(self, source, "Use method=model with learner=rmax, or method=fine_tune.")
        if not source.solver.has_action_values:
            raise InputError(
                f"method=max_q_init needs action values, which learner={source.solver.name} does not have. "
                "Use source.solver=exact."
            )

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        spaces = source.tasks[0].env.get_spaces()
        assert spaces.state_features is not None
        tables = [
            source.solver.compute_action_values(spaces, parameters, spaces.state_features)
            for parameters in source.solutions
        ]
        return build_value_prior(source, np.max(tables, axis=0).astype(float))
