"""Eigenoptions from the source tasks' dynamics, without their rewards."""

from typing import TYPE_CHECKING, Annotated, ClassVar, cast

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import Probability
from headstart.buffers.recorder import Transitions
from headstart.learners.random_agent import RandomLearner
from headstart.methods.base import Method
from headstart.methods.options.eigenoptions import graph
from headstart.methods.options.eigenoptions.features import fit_eigenoptions
from headstart.methods.source import Source
from headstart.networks.config import Width
from headstart.priors.prior import Prior
from headstart.priors.skills.options import Options, OptionSkills, TabularOptions
from headstart.spaces import Spaces

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_TRANSITIONS = 10**7


class Eigenoptions(Method):
    """Options that maximize the smoothest eigenvectors of the state graph (Machado et al. 2017)."""

    name: str = "eigenoptions"
    vectors: Annotated[int, Field(ge=1, le=128)] = 4
    """The number of eigenvectors. Each gives two options, one for each sign."""
    gamma: Annotated[float, Field(ge=0, le=0.999)] = 0.9
    """The discount of an option's intrinsic reward."""
    min_termination_probability: Probability = 0.01
    """The lower bound of the termination probability. Above 0, an option that a new wall blocks ends."""
    tabular: bool | None = None
    """Whether to use a graph of states or function approximation. Null means a graph for discrete states."""
    by_degree: bool = False
    """With a graph: whether to divide eigenvectors by sqrt(degree), which removes their minima at walls."""
    transitions: Annotated[int, Field(ge=1, le=_MAX_TRANSITIONS)] = 20_000
    """The number of random transitions on each source task. If source.steps is set, it is used instead.

    None are sampled if the graph comes from the tasks' known models.
    """
    units: Width = 64
    """With function approximation: the number of random tanh features."""
    basis: Width = 16
    """With function approximation: the number of slow features in which action values are linear."""

    provides: ClassVar = (OptionSkills,)
    uses_features: ClassVar[bool] = True
    supports_images: ClassVar[bool] = False

    def uses_graph(self, spaces: Spaces) -> bool:
        """Return whether the options come from a graph of states on a task with `spaces`."""
        return bool(spaces.states) and self.tabular is not False

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        """Return the keys that have no effect on such a task, each with the condition that disables it."""
        if self.uses_graph(spaces):
            return dict.fromkeys(("units", "basis"), "with a graph of states (tabular=true)")
        return {"by_degree": "with function approximation (tabular=false)"}

    def check(self, source: Source) -> None:
        """Raise `InputError` for continuous actions, a graph of continuous states, or too many samples."""
        if not source.actions.discrete:
            raise InputError("method=eigenoptions needs discrete actions. Use method=options.")
        if self.tabular and not source.tasks[0].env.get_spaces().states:
            raise InputError("method.tabular=true needs a discrete state space. Remove method.tabular.")
        transition_count = self._get_transition_count(source)
        if transition_count > _MAX_TRANSITIONS and self._uses_samples(source):
            raise InputError(
                f"source.steps={transition_count} is over eigenoptions' limit of {_MAX_TRANSITIONS:,} "
                "transitions on each task. Lower source.steps."
            )

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        """Return a prior with the eigenoptions, or an empty one if no transition changes the state."""
        spaces = source.tasks[0].env.get_spaces()
        if self.uses_graph(spaces):
            skills = self._build_from_graph(source)
        else:
            skills = self._build_from_features(source, spaces, rng)
        if skills is None:
            key = "source.steps" if source.training.budget.steps else "method.transitions"
            hint = f" Raise {key}." if self._uses_samples(source) else ""
            source.notes.append(f"No source transition changes the state, so the prior is empty.{hint}")
            return Prior(source.actions)
        return Prior(source.actions, skills)

    def _uses_samples(self, source: Source) -> bool:
        if not self.uses_graph(source.tasks[0].env.get_spaces()):
            return True
        return not all(task.env.get_model() for task in source.tasks)

    def _get_transition_count(self, source: Source) -> int:
        return source.training.budget.steps or self.transitions

    def _sample_transitions(self, source: Source) -> list[Transitions]:
        return source.experience(self._get_transition_count(source), RandomLearner())

    def _build_from_features(
        self, source: Source, spaces: Spaces, rng: np.random.Generator
    ) -> Options | None:
        transitions = Transitions.concatenate(self._sample_transitions(source))
        options = fit_eigenoptions(transitions, spaces, self.vectors, self.units, self.basis, self.gamma, rng)
        if options is None:
            return None
        return options.replace({"min_termination_probability": self.min_termination_probability})

    def _build_from_graph(self, source: Source) -> Options | None:
        task_features = [cast(np.ndarray, task.env.get_spaces().state_features) for task in source.tasks]
        features, matrix = graph.merge_transition_matrices(task_features, self._build_matrices(source))
        eigenvectors = graph.compute_eigenvectors(matrix, self.vectors, self.by_degree)
        policies = graph.solve_eigenpurposes(matrix, graph.add_negated_columns(eigenvectors), self.gamma)
        policies = policies[:, policies.any(axis=(0, 2))]
        if not policies.size:
            return None
        beta = np.where(policies.any(axis=2), self.min_termination_probability, 1.0)
        return TabularOptions(features=features, policies=policies, termination_probabilities=beta)

    def _build_matrices(self, source: Source) -> list[csr_array]:
        """Return each task's transition matrix if all are known, and otherwise counts of transitions."""
        from scipy.sparse import csr_array

        models = [task.env.get_model() for task in source.tasks]
        if all(models):
            return [model.build_transition_matrix() for model in models if model]
        action_count = source.actions.primitive_count
        matrices = []
        for task, transitions in zip(source.tasks, self._sample_transitions(source), strict=True):
            state_count = task.env.get_spaces().states
            indices = (transitions.state * action_count + transitions.action, transitions.next_state)
            shape = (state_count * action_count, state_count)
            matrices.append(csr_array((np.ones(len(transitions)), indices), shape))
        return matrices
