"""Method selection by two-fold cross-validation over the source tasks."""

import contextlib
import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import DivergenceError, InputError
from headstart.base.settings import EpisodeCount, NonNegativeFloat, PositiveFloat, PositiveInt
from headstart.envs.tasks import Task
from headstart.methods.base import Method
from headstart.methods.composite.combined import check_member
from headstart.methods.composite.screening import screen_prior
from headstart.methods.extraction import MemberMethod, extract
from headstart.methods.paired_test import PairedDifference, create_trial_job
from headstart.methods.source import Source
from headstart.priors.prior import Prior

_MIN_SCREENING_TASK_COUNT = 3

type Selection = tuple[str | None, dict[str, str]]
"""The label of the selected candidate, if any, and the verdict on each candidate."""


class Auto(Method):
    """The best of several candidate methods, or no prior, selected by cross-validation on the source tasks.

    Each candidate is fitted on half of the source tasks and evaluated on the other half.
    """

    name: str = "auto"
    candidates: Annotated[tuple[MemberMethod, ...], Field(min_length=1, max_length=64)]
    """The candidate methods, each a name or a mapping with a name. Incompatible candidates are skipped."""
    finalists: PositiveInt = 2
    """The number of candidates that advance to the second fold, in which the two halves are swapped."""
    lifetimes: Annotated[int, Field(ge=1, le=10_000)] = 12
    """The minimum number of validation lifetimes for each finalist, distributed evenly over the tasks."""
    episodes: EpisodeCount | None = None
    """The number of episodes in each validation lifetime. Null means eval.episodes or eval.steps."""
    z_threshold: NonNegativeFloat = 1.5
    """A candidate's win rate against no prior must exceed 0.5 by this many standard errors over tasks."""

    sufficient_gain: PositiveFloat | None = 0.6
    """The first candidate to save this fraction of the learner's loss is selected at once. Null tries all."""

    budget_section: ClassVar[str] = "eval"
    members: ClassVar[str] = "candidates"

    def check(self, source: Source) -> None:
        if len(source.tasks) < 2:
            raise InputError(
                "auto validates on source tasks that it did not fit. Use tasks.n_source=2 or more."
            )

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        methods = self._label_candidates()
        best_label, verdicts = self._screen_candidates(methods, source) or self._compare_candidates(
            methods, source
        )
        summary = "; ".join(f"{label} {verdicts[label]}" for label in methods)
        source.remarks.append(
            f"Chose {best_label or 'none'}. "
            f"In mean return on source tasks that they were not fitted on: {summary}."
        )
        prior = extract(methods[best_label], source) if best_label else Prior(source.actions)
        details = {"chosen": best_label or "none", "verdicts": verdicts}
        return prior.merge_with(Prior(source.actions, details=details))

    def _compare_candidates(self, methods: dict[str, Method], source: Source) -> Selection:
        """Select the finalist with the largest significant gain."""
        gains, verdicts = self._evaluate_candidates(methods, source)
        verdicts |= {label: f"gained {gain}" for label, gain in gains.items()}
        significant_labels = [label for label, gain in gains.items() if gain.is_significant(self.z_threshold)]
        return max(significant_labels, key=lambda label: gains[label].mean, default=None), verdicts

    def _label_candidates(self) -> dict[str, Method]:
        """Return the candidates by name, with the position appended to a name that occurs more than once."""
        names = [method.name for method in self.candidates]
        return {
            f"{method.name} ({position})" if names.count(method.name) > 1 else method.name: method
            for position, method in enumerate(self.candidates, 1)
        }

    def _screen_candidates(self, methods: dict[str, Method], source: Source) -> Selection | None:
        """Select the first candidate that reaches `sufficient_gain`, or return None.

        Each of the two arms gets at most the steps that the candidate took on half of the tasks.
        """
        validation_tasks = source.tasks[1::2]
        if self.sufficient_gain is None or len(validation_tasks) < _MIN_SCREENING_TASK_COUNT:
            return None
        for label, method in methods.items():
            if not method.uses_source or _describe_incompatibility(method, source):
                continue
            child = source.create_child(tasks=source.tasks[::2])
            with contextlib.suppress(DivergenceError):  # the full comparison reports it
                prior = extract(method, child)
                max_steps = child.ledger.step_count // len(validation_tasks)
                if not max_steps or all(component.is_empty for component in prior.components.values()):
                    continue
                gain, fraction = screen_prior(prior, source, validation_tasks, self.episodes, max_steps)
                if fraction >= self.sufficient_gain and gain.is_significant(self.z_threshold):
                    verdicts = dict.fromkeys(methods, "was not compared in full")
                    return label, verdicts | {
                        label: f"saved {fraction:.0%} of the learner's loss in screening"
                    }
        return None

    def _evaluate_candidates(
        self, methods: dict[str, Method], source: Source
    ) -> tuple[dict[str, PairedDifference], dict[str, str]]:
        """Return each finalist's gain over no prior, and the reason for each other candidate's removal."""
        verdicts = {}
        differences = {}  # label -> [task, repeat]
        for label, method in methods.items():
            if reason := _describe_incompatibility(method, source):
                verdicts[label] = f"was skipped, as {reason}"
            else:
                differences[label] = np.zeros((0, self._count_repeats(source)))
        for fold in (0, 1):
            if not differences:
                break
            training_tasks = source.tasks[fold::2]
            validation_tasks = source.tasks[1 - fold :: 2]
            baseline_returns = self._evaluate_prior(Prior(source.actions), source, validation_tasks)
            for label in list(differences):
                try:
                    prior = extract(methods[label], source.create_child(tasks=training_tasks))
                    returns = self._evaluate_prior(prior, source, validation_tasks)
                    differences[label] = np.vstack([differences[label], returns - baseline_returns])
                except DivergenceError:
                    verdicts[label] = "diverged"
                    del differences[label]
            if fold == 0:
                # A method may return an empty prior on so few tasks, which is no evidence against it.
                means = {label: rows.mean() for label, rows in differences.items() if rows.any()}
                for label in sorted(means, key=lambda label: -means[label])[self.finalists :]:
                    verdicts[label] = f"gained {means[label]:+,.1f} on the first fold, and was eliminated"
                    del differences[label]
        return {
            label: PairedDifference.from_differences(rows) for label, rows in differences.items()
        }, verdicts

    def _count_repeats(self, source: Source) -> int:
        return math.ceil(self.lifetimes / len(source.tasks))

    def _evaluate_prior(self, prior: Prior, source: Source, tasks: list[Task]) -> np.ndarray:
        """Return the mean return of each validation lifetime with `prior`, as [task, repeat]."""
        jobs = [
            create_trial_job(source, prior, task, self.episodes, "auto", repeat)
            for task in tasks
            for repeat in range(self._count_repeats(source))
        ]
        mean_returns = [jobs[0].compute_mean_return(result) for result in source.run("validation", jobs)]
        return np.reshape(mean_returns, (len(tasks), -1))


def _describe_incompatibility(method: Method, source: Source) -> str:
    """Return the reason why `method` cannot be a candidate, or an empty string."""
    if method.uses_features and source.context.states_differ:
        return "it depends on states, and these differ from task to task"
    try:
        check_member(method, source)
    except InputError as error:
        return str(error).partition(". ")[0].rstrip(".")
    return ""
