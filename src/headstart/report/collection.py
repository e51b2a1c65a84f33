"""The data of a report: environments, their arms, and each arm's results by seed."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree
from headstart.config.experiment import ReportConfig
from headstart.config.presets import PresetAnalysis
from headstart.report.versions import Version
from headstart.results import metrics, statistics
from headstart.results.info_metrics import SUCCESS_RATE
from headstart.results.run_directory import RunDirectory
from headstart.results.speedup import LearningCurves, Speedup, compute_speedup


@dataclass(frozen=True, eq=False)
class SeedResult:
    """The results of one arm with one seed, on one set of tasks."""

    directory: RunDirectory
    arm_summary: Tree
    """The arm's entry in summary.json."""
    is_main_arm: bool
    """False if the arm is the run's baseline, whose prior is not the one stored in `directory`."""
    can_rerun: bool
    """Whether the report may import the classes that the run's config references."""
    task_indices: list[int]
    """The indices of its tasks in their split."""
    task_digests: list[str]
    metrics: metrics.TaskMetrics
    positions: np.ndarray
    """[bin]: the center of each bin, in the budget's unit."""
    returns: np.ndarray
    """[task, bin]: the mean return."""
    steps: np.ndarray
    """[task, bin]: the number of steps since the start of the lifetime."""
    completed_bins: np.ndarray
    """[task, bin]: false where `eval.stop_after` skipped episodes."""
    lifetime_steps: np.ndarray
    """[task]: the number of steps in the shortest repeat."""
    return_range: tuple[float, ...]
    """The minimum and maximum return of complete episodes. It is empty if there are none."""
    incomplete_fraction: float
    """The fraction of steps that are in episodes that a step budget truncated."""
    source_overlap_count: int
    """The number of its tasks that equal a source task."""
    info: dict[str, np.ndarray]
    """By info metric, [task, bin]: its mean."""
    evaluation_positions: np.ndarray
    """[evaluation]: the schedule of the greedy evaluations, in the budget's unit. It is empty without any."""
    greedy_curves: dict[str, np.ndarray]
    """By name, such as `greedy_return`, [task, evaluation]: the mean over the test episodes."""


@dataclass(eq=False)
class ArmResults:
    """The results of one method with one set of settings, over all seeds."""

    name: str
    method: str
    settings: Tree
    """By dotted key. It is empty if no run of the arm has finished."""
    seed_results: dict[int, SeedResult] = field(default_factory=dict)
    unfinished_count: int = 0
    baseline: ArmResults | None = None
    stored_name: str = ""
    """Its name in its runs' configs."""
    default_name: str = ""
    """Its name in a report that does not rename it."""

    @property
    def first_result(self) -> SeedResult:
        """The result of the lowest seed, which the figures of a single prior use."""
        return self.seed_results[min(self.seed_results)]

    @property
    def is_baseline(self) -> bool:
        """Whether its method declares `is_baseline`, which a summary records as method.name=none."""
        return bool(self.settings.get("method.name", self.method) == "none")

    @cached_property
    def has_shared_tasks(self) -> bool:
        """Whether all its seeds were evaluated on the same tasks."""
        return len({tuple(result.task_digests) for result in self.seed_results.values()}) == 1

    @property
    def has_loaded_prior(self) -> bool:
        """Whether all its seeds evaluate the single prior that `prior=` loaded."""
        return "method.checksum" in self.settings

    @property
    def source_steps(self) -> float:
        """The mean cost of a prior in primitive steps, or NaN if it is unknown."""
        costs = [result.arm_summary["source_steps"] for result in self.seed_results.values()]
        return float(np.array(costs or np.nan, float).mean())

    @cached_property
    def has_improved(self) -> bool:
        """Whether returns are significantly higher in the last 50% of its lifetimes than in the first 10%."""
        returns = np.concatenate([result.returns for result in self.seed_results.values()], dtype=float)
        bin_count = returns.shape[1]
        early_returns = returns[:, : max(bin_count // 10, 1)].mean(axis=1)
        late_returns = returns[:, bin_count // 2 :].mean(axis=1)
        gains = np.where(np.ptp(returns, axis=1) > 0, late_returns - early_returns, 0)
        return statistics.is_mean_positive(gains)

    @cached_property
    def speedup(self) -> Speedup | None:
        """Its speed-up in steps over its baseline, on the paired seeds, or None if that is undefined."""
        seeds = self.find_paired_seeds(self.baseline)
        if self.baseline is None or self.baseline is self or not seeds:
            return None
        return compute_speedup(
            self._stack_curves(seeds), self.baseline._stack_curves(seeds), self.has_shared_tasks
        )

    def _stack_curves(self, seeds: Sequence[int]) -> LearningCurves:
        results = [self.seed_results[seed] for seed in seeds]
        return LearningCurves(
            np.stack([result.returns for result in results]), np.stack([result.steps for result in results])
        )

    def count_censored_tasks(self, metric: str) -> int:
        """Return the number of tasks that never reached the threshold, if `metric` is a time to reach it."""
        flag = metrics.CENSORING_FLAGS.get(metric)
        return int(np.nansum(self.compute_values(flag))) if flag else 0

    def stack_metrics(self, seeds: Sequence[int]) -> metrics.TaskMetrics:
        """Return each metric that needs no baseline, as [seed, task], if all `seeds` have it."""
        results = [self.seed_results[seed] for seed in seeds]
        return {
            name: np.array([result.metrics[name] for result in results])
            for name in results[0].metrics
            if all(name in result.metrics for result in results)
        }

    def find_paired_seeds(self, other: ArmResults | None) -> list[int]:
        """Return the seeds with which this arm and `other` were evaluated on the same tasks."""
        if other is None:
            return []
        return [
            seed
            for seed in sorted(self.seed_results.keys() & other.seed_results.keys())
            if self.seed_results[seed].task_digests == other.seed_results[seed].task_digests
        ]

    def compute_values(self, metric: str) -> np.ndarray:
        """Return `metric` as [seed, task]. A metric that needs the baseline covers only the paired seeds."""
        unknown = np.full((1, 1), np.nan)
        if not self.seed_results:
            return unknown
        values = self.stack_metrics(sorted(self.seed_results))
        if metric not in values:
            seeds = self.find_paired_seeds(self.baseline)
            if self.baseline is None or not seeds:
                return unknown
            values = metrics.add_baseline_metrics(
                self.stack_metrics(seeds), self.baseline.stack_metrics(seeds)
            )
        return values.get(metric, unknown)

    def compute_differences(self, other: ArmResults | None, metric: str) -> np.ndarray | None:
        """Return this arm's `metric` minus that of `other`, as [seed, task], or None if it is unknown.

        Both arms use this arm's baseline.
        """
        seeds = self.find_paired_seeds(other)
        if other is None or other is self or not seeds:
            return None
        baseline_metrics = None
        if self.baseline and set(seeds) <= set(self.find_paired_seeds(self.baseline)):
            baseline_metrics = self.baseline.stack_metrics(seeds)
        values = metrics.add_baseline_metrics(self.stack_metrics(seeds), baseline_metrics)
        other_values = metrics.add_baseline_metrics(other.stack_metrics(seeds), baseline_metrics)
        if metric not in values.keys() & other_values.keys():  # it needs the other budget unit, or info
            return None
        differences = values[metric] - other_values[metric]
        return None if np.isnan(differences).any() else differences

    def linearize_values(self, metric: str) -> np.ndarray:
        """Return `compute_values` for use in intervals: a ratio includes its denominator's sampling error."""
        values = self.compute_values(metric)
        if np.isnan(values).any():
            return values
        offset = int(metric == "transfer_ratio")  # which is 1 + a ratio
        return offset + self._linearize_ratio(values - offset, metric, self.find_paired_seeds(self.baseline))

    def linearize_differences(self, other: ArmResults | None, metric: str) -> np.ndarray | None:
        """Return `compute_differences` for use in intervals. The ratios of both arms share a denominator."""
        differences = self.compute_differences(other, metric)
        if differences is None:
            return None
        return self._linearize_ratio(differences, metric, self.find_paired_seeds(other))

    def _linearize_ratio(self, values: np.ndarray, metric: str, seeds: list[int]) -> np.ndarray:
        if self.baseline is None or metric not in metrics.RATIO_DENOMINATORS:
            return values
        denominators = self.baseline.stack_metrics(seeds)[metrics.RATIO_DENOMINATORS[metric]]
        return statistics.linearize_ratio(values, denominators)


@dataclass(eq=False)
class EnvResults:
    """A group of arms that share an environment, a task distribution, evaluation settings and a version."""

    name: str
    settings: Tree
    version: Version = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    """Qualifiers that accompany its name in every output."""
    warnings: list[str] = field(default_factory=list)
    arms: list[ArmResults] = field(default_factory=list)
    hidden_arms: list[ArmResults] = field(default_factory=list)
    """The arms that the user filtered out. They count as baselines, in verdicts and in normalization."""
    report_arms: list[ArmResults] = field(default_factory=list)
    """One arm for each name in the whole report, so that a name has the same style in every figure."""
    presets: list[PresetAnalysis] = field(default_factory=list)
    """The presets that produced its runs. The claims and figures of other presets do not apply to it."""

    @property
    def title(self) -> str:
        """Its name, followed by its labels."""
        return " ".join([self.name, *(f"({label})" for label in self.labels)])

    @property
    def all_arms(self) -> list[ArmResults]:
        """Its arms, including the hidden ones."""
        return self.arms + self.hidden_arms

    @property
    def budget_unit(self) -> str:
        """The unit of its lifetimes' budget: `steps` or `episodes`."""
        return "steps" if self.settings.get("eval.steps") else "episodes"

    @property
    def info_metrics(self) -> list[str]:
        """The info metrics for which any of its results has a value, with `success_rate` first."""
        names = {name for arm in self.arms for result in arm.seed_results.values() for name in result.info}
        return sorted(names, key=lambda name: (name != SUCCESS_RATE, name))

    @property
    def optional_metrics(self) -> list[str]:
        """Those of `OPTIONAL_METRICS` and `greedy_final_info/KEY` that are known for any of its arms."""
        stored_names = {
            name for arm in self.arms for result in arm.seed_results.values() for name in result.metrics
        }
        info_names = sorted(
            name for name in stored_names - {*self.info_metrics} if metrics.get_info_key(name)
        )
        return [
            name
            for name in (*metrics.OPTIONAL_METRICS, *info_names)
            if any(not np.isnan(arm.compute_values(name)).any() for arm in self.arms)
        ]

    @property
    def greedy_curve_names(self) -> list[str]:
        """The keys of its results' `greedy_curves`."""
        results = (result for arm in self.arms for result in arm.seed_results.values())
        return list(dict.fromkeys(name for result in results for name in result.greedy_curves))

    def has_learned(self, arm: ArmResults) -> bool:
        """Return whether `arm` mostly reached the threshold, or ended as high as an arm that improved.

        This also recognizes an arm that transfer made competent from its first episode.
        """
        if arm.compute_values("never_reached").mean() < 0.5:
            return True
        final_return = arm.compute_values("final_return").mean()
        return any(
            other.has_improved and final_return >= other.compute_values("final_return").mean()
            for other in self.all_arms
            if other.seed_results
        )

    def find_arms(self, name: str) -> list[ArmResults]:
        """Return the arms with the default `name`, else with that stored name, else with that method."""
        return (
            [arm for arm in self.all_arms if arm.default_name == name]
            or [arm for arm in self.all_arms if arm.stored_name == name]
            or [arm for arm in self.all_arms if arm.method == name]
        )

    def find_arm(self, name: str) -> ArmResults | None:
        """Return the result of `find_arms` if it is a single arm."""
        matches = self.find_arms(name)
        return matches[0] if len(matches) == 1 else None


@dataclass(eq=False)
class ReportData:
    """The results and messages from which a report is built."""

    groups: list[EnvResults]
    config: ReportConfig
    presets: list[PresetAnalysis]
    budgets: list[str]
    """The names of the runs' `budget` settings."""
    warnings: list[str]
    """Messages that are never truncated."""
    remarks: list[str]
    """Routine messages, which follow the warnings."""
    reference_scores: dict[EnvResults, tuple[float, float]] = field(default_factory=dict)
    """The user's values of the metric that are normalized to 0 and to 1."""

    @property
    def metric(self) -> str:
        """The metric on which arms are compared."""
        return self.config.metric

    @contextlib.contextmanager
    def skip_on_input_error(self) -> Iterator[None]:
        """Turn an `InputError`, such as from a run that cannot be rerun here, into a warning."""
        try:
            yield
        except InputError as error:
            warning = f"Part of the report is left out. {error}"
            if warning not in self.warnings:
                self.warnings.append(warning)
