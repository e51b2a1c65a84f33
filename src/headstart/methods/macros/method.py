"""The `macros` method: generation, evaluation and selection of macros (Garcia, 2020, chapter 3)."""

import functools
import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat, PositiveFloat, PositiveInt
from headstart.methods.base import Method
from headstart.methods.macros.evaluation import (
    DatasetEvaluator,
    MacroEvaluator,
    MonteCarloEvaluator,
    TabularEvaluator,
)
from headstart.methods.macros.generation import generate_candidates
from headstart.methods.macros.models import LinearGaussianModel, estimate_tabular_model
from headstart.methods.macros.selection import (
    compute_bin_ids,
    estimate_end_state_distributions,
    select_diverse,
)
from headstart.methods.source import Source
from headstart.priors.prior import Prior
from headstart.priors.skills.macros import Macro, MacroSet

_DEFAULT_ABLATION_COUNT = 20


class Macros(Method):
    """Macros from LZ78 parsing, ranked by mean action value and selected for diversity (Garcia, 2020)."""

    name: str = "macros"
    selection: Literal["diverse", "top", "random", "all"] = "diverse"
    """Which candidates are selected: the best with diverse end states, the best, a random subset, or all."""
    count: PositiveInt | None = None
    """The maximum number of macros. Null means 20 for selection=top or random, and otherwise no limit."""
    delta: NonNegativeFloat = 2.0
    """The KL divergence that a macro's end states must exceed, from each primitive and selected macro."""
    smoothing: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The fraction of each end-state distribution that is distributed uniformly over all bins."""
    bin_width: PositiveFloat | None = None
    """The bin width for displacements. Null means 1 for discrete states, else their standard deviation."""
    samples: Annotated[int, Field(ge=1, le=10**5)] = 1000
    """The number of end states sampled for each macro, over all the source tasks together."""
    model: Literal["known", "fitted"] = "known"
    """The transition model: the environment's own if it has one, or always one fitted to transitions."""
    transitions: Annotated[int, Field(ge=1, le=10**7)] = 10_000
    """The number of transitions collected on each source task for a fitted model."""

    provides: ClassVar = (MacroSet,)
    source_free_variant: ClassVar[str] = "random_macros"
    learns_from_demonstrations: ClassVar[bool] = True
    supports_images: ClassVar[bool] = False

    def check(self, source: Source) -> None:
        if not source.actions.discrete:
            raise InputError("method=macros needs discrete actions. Use macros_huffman or macros_lzw.")
        needs_values = self.selection in ("diverse", "top") and not source.dataset
        if needs_values and not source.solver.has_action_values:
            raise InputError(
                f"method=macros ranks macros by action values, which {source.solver.name} does not learn. "
                "Use learner=q_learning or dqn, or method=macros_huffman."
            )

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        trajectories = (episode.action.tolist() for episode in source.episodes())
        candidates = generate_candidates(trajectories, source.actions.primitive_count)
        utilities = None
        if not candidates or self.selection == "all":
            indices = list(range(len(candidates)))
        elif self.selection == "random":
            indices = rng.permutation(len(candidates)).tolist()
        else:
            indices, utilities = self._rank_candidates(candidates, source, rng)
        default_count = _DEFAULT_ABLATION_COUNT if self.selection in ("top", "random") else None
        indices = indices[: self.count or default_count]
        details: dict[str, Any] = {"candidates": len(candidates)}
        if utilities is not None:
            details["utilities"] = utilities[indices].tolist()
        if not indices:
            source.notes.append("No macro was selected. Raise source.demonstrations, or lower method.delta.")
        skills = MacroSet(macros=tuple(candidates[index] for index in indices))
        return Prior(source.actions, skills, details=details)

    def _rank_candidates(
        self, candidates: list[Macro], source: Source, rng: np.random.Generator
    ) -> tuple[list[int], np.ndarray]:
        """Return the indices of the selected candidates, best first, and the utility of every candidate."""
        primitive_count = source.actions.primitive_count
        sequences = [*((action,) for action in range(primitive_count)), *candidates]
        sample_count = math.ceil(self.samples / (1 if source.dataset else len(source.demonstrations)))
        bin_widths: dict[int, np.ndarray | float] = {}  # by feature count, which may differ between tasks
        task_utilities = []
        task_bin_ids = []
        for evaluator in self._build_evaluators(source, sample_count):
            task_utilities.append(evaluator.compute_utilities(candidates, rng))
            if self.selection == "diverse":
                displacements = evaluator.sample_displacements(sequences, sample_count, rng)
                feature_count = displacements.shape[-1]
                if feature_count not in bin_widths:
                    is_discrete = source.tasks[0].env.get_spaces().states > 0
                    default_width = 1.0 if is_discrete else displacements.std(axis=(0, 1)) + 1e-9
                    bin_widths[feature_count] = self.bin_width or default_width
                task_bin_ids.append(compute_bin_ids(displacements, bin_widths[feature_count]))
            del evaluator  # before the next model is built, which on a large map takes hundreds of MiB
        utilities = np.mean(task_utilities, axis=0)
        ranking = np.argsort(-utilities, kind="stable")
        if self.selection != "diverse":
            return ranking.tolist(), utilities
        distributions = estimate_end_state_distributions(*task_bin_ids)
        rows = select_diverse(
            distributions, primitive_count, ranking + primitive_count, self.delta, self.smoothing
        )
        return [int(row) - primitive_count for row in rows], utilities

    def _build_evaluators(self, source: Source, sample_count: int) -> Iterator[MacroEvaluator]:
        """Yield one evaluator for each demonstrated task, or a single one for a dataset or masked tasks."""
        action_count = source.actions.primitive_count
        if source.dataset:
            source.notes.append(
                "A dataset has no action values, so macros were ranked by the decisions that they save in it."
            )
            yield DatasetEvaluator(source.episodes(), action_count)
            return
        if any(task.env.get_spaces().has_action_mask for task in source.tasks):
            source.notes.append(
                "Illegal actions have no learned values, so macros were ranked by the decisions that they "
                "save in the demonstrations."
            )
            yield DatasetEvaluator(source.episodes(), action_count)
            return
        solver = source.solver
        get_experience = functools.cache(lambda: source.experience(self.transitions))
        for index, demonstration in source.demonstrations.items():
            env = source.tasks[index].env
            spaces = env.get_spaces()
            q_function = functools.partial(solver.compute_action_values, spaces, source.solutions[index])
            if spaces.state_features is None:
                fitted_model = LinearGaussianModel.from_transitions(get_experience()[index], action_count)
                yield MonteCarloEvaluator(
                    fitted_model, q_function, solver.gamma, demonstration.features, sample_count
                )
            else:
                model = env.get_model() if self.model == "known" else None
                model = model or estimate_tabular_model(get_experience()[index], spaces.states, action_count)
                q_values = q_function(spaces.state_features)
                yield TabularEvaluator(
                    model, q_values, solver.gamma, demonstration.state, spaces.state_features
                )
                del model
