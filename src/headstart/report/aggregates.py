"""Normalizing each environment's scores, and aggregating each arm's over the environments."""

import functools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree
from headstart.report import stratified
from headstart.report.collection import ArmResults, EnvResults, ReportData
from headstart.report.stratified import BootstrapEstimate, bootstrap_statistic
from headstart.report.tables import CaptionedTable, format_interval, format_metric_name, format_number
from headstart.results.info_metrics import SUCCESS_RATE
from headstart.results.metrics import CENSORING_FLAGS, GREEDY_PREFIX, LOWER_IS_BETTER, get_info_key

_RETURN_METRICS = ("initial_return", "mean_return", "final_return")
_LEARNING_ORIGIN = "range of learning"
_PROFILE_POINT_COUNT = 101
_TABLE_THRESHOLDS = np.array([0.25, 0.5, 0.75])
_MIN_RELIABLE_SEED_COUNT = 10


@dataclass(frozen=True)
class Normalization:
    """The values of a metric that map to 0 and to 1 on one environment."""

    zero_score: float
    unit_score: float
    origin: str

    def normalize_scores(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.zero_score) / (self.unit_score - self.zero_score)


@dataclass(frozen=True, eq=False)
class ArmAggregate:
    """The normalized scores of the arms with one name, one from each environment."""

    arms: dict[EnvResults, ArmResults]
    strata: list[np.ndarray]
    """Each is [seed, environment], as `stratified` defines it."""

    @property
    def name(self) -> str:
        return next(iter(self.arms.values())).name

    @property
    def seed_count(self) -> int:
        """The lowest number of seeds on any environment."""
        return min(map(len, self.strata))

    @functools.cached_property
    def iqm(self) -> BootstrapEstimate:
        return bootstrap_statistic(self.strata, stratified.compute_weighted_iqm)

    def compute_profile(self, thresholds: np.ndarray) -> BootstrapEstimate:
        """Return the fraction of runs whose normalized score exceeds each of `thresholds`."""
        statistic = functools.partial(stratified.compute_profile, thresholds=thresholds)
        return bootstrap_statistic(self.strata, statistic)


@dataclass(frozen=True, eq=False)
class Aggregates:
    """The comparison of arms across environments. Without `arms`, the report has none."""

    metric: str
    normalizations: dict[EnvResults, Normalization]
    arms: list[ArmAggregate]
    omissions: list[str]
    """A message for each reason why environments or arms are left out."""

    @functools.cached_property
    def thresholds(self) -> np.ndarray:
        """The points of the performance profiles, which span [0, 1] and all the scores."""
        scores = np.concatenate([[0, 1], *(stratum for arm in self.arms for stratum in arm.strata)], None)
        return np.linspace(scores.min(), scores.max(), _PROFILE_POINT_COUNT)

    @functools.cached_property
    def profiles(self) -> dict[ArmAggregate, BootstrapEstimate]:
        """Each arm's performance profile at `thresholds`."""
        return {arm: arm.compute_profile(self.thresholds) for arm in self.arms}

    def build_tables(self) -> dict[str, CaptionedTable]:
        """Return, by name, the table of the IQMs and the profiles, and the table of the normalization."""
        if not self.arms:
            return {}
        profile_columns = [f"> {threshold}" for threshold in _TABLE_THRESHOLDS]
        rows = [["arm", "seeds", "normalized IQM", "95% interval", *profile_columns]]
        for arm in self.arms:
            iqm = arm.iqm
            interval = "n/a" if np.isnan(iqm.low) else format_interval(float(iqm.low), float(iqm.high))
            fractions = [f"{fraction:.0%}" for fraction in arm.compute_profile(_TABLE_THRESHOLDS).value]
            rows.append(
                [arm.name, str(arm.seed_count), format_number(float(iqm.value)), interval, *fractions]
            )
        metric_name = format_metric_name(self.metric)
        sentences = [
            f"Normalized {metric_name} over {len(self.normalizations)} environments: the interquartile mean "
            "(IQM) of the runs, its stratified-bootstrap interval, and the fraction of runs above each score."
        ]
        if any(1 < arm.seed_count < _MIN_RELIABLE_SEED_COUNT for arm in self.arms):
            sentences.append(f"With fewer than {_MIN_RELIABLE_SEED_COUNT} seeds, the interval is too narrow.")
        reference_rows = [
            [group.title, format_number(scale.zero_score), format_number(scale.unit_score), scale.origin]
            for group, scale in self.normalizations.items()
        ]
        reference_caption = (
            f"The normalization. A run's score is one seed's {metric_name}, averaged over its tasks, and is "
            "mapped linearly to this scale."
        )
        if any(scale.origin == _LEARNING_ORIGIN for scale in self.normalizations.values()):
            reference_caption += (
                f" The {_LEARNING_ORIGIN} spans the initial, mean and final returns of all arms."
            )
        reference_header = ["environment", "score 0", "score 1", "taken from"]
        return {
            "aggregate": (" ".join(sentences), rows),
            "normalization": (reference_caption, [reference_header, *reference_rows]),
        }

    def build_csv_rows(self) -> dict[str, list[Tree]]:
        """Return the rows of each CSV file, by file name."""
        if not self.arms:
            return {}
        return {
            "aggregate.csv": [self._build_iqm_row(arm) for arm in self.arms],
            "profiles.csv": [row for arm in self.arms for row in self._build_profile_rows(arm)],
            "scores.csv": [row for arm in self.arms for row in self._build_score_rows(arm)],
        }

    def _build_iqm_row(self, arm: ArmAggregate) -> Tree:
        return {
            "arm": arm.name,
            "metric": self.metric,
            "environments": len(arm.arms),
            "seeds": arm.seed_count,
            "normalized_iqm": float(arm.iqm.value),
            "ci_low": float(arm.iqm.low),
            "ci_high": float(arm.iqm.high),
        }

    def _build_profile_rows(self, arm: ArmAggregate) -> list[Tree]:
        profile = self.profiles[arm]
        points = np.column_stack([self.thresholds, profile.value, profile.low, profile.high])
        names = ("threshold", "fraction", "ci_low", "ci_high")
        return [{"arm": arm.name, **dict(zip(names, point, strict=True))} for point in points.tolist()]

    def _build_score_rows(self, aggregate: ArmAggregate) -> list[Tree]:
        rows = []
        for group, arm in aggregate.arms.items():
            scale = self.normalizations[group]
            for seed, score in _compute_run_scores(arm, self.metric).items():
                rows.append(
                    {
                        "env": group.title,
                        "arm": arm.name,
                        "seed": seed,
                        "score": score,
                        "zero_score": scale.zero_score,
                        "unit_score": scale.unit_score,
                        "normalized_score": float(scale.normalize_scores(np.array(score))),
                    }
                )
        return rows


def compute_aggregates(report_data: ReportData) -> Aggregates:
    """Aggregate the arms that have results on every environment, if there are at least two environments."""
    metric = report_data.metric
    groups = report_data.groups
    if len(groups) < 2 or len({group.name for group in groups}) < len(groups):  # versions of one environment
        return Aggregates(metric, {}, [], [])
    normalizations = {}
    omissions = []
    for group in groups:
        if normalization := _find_normalization(group, metric, report_data.reference_scores.get(group)):
            normalizations[group] = normalization
        else:
            omissions.append(
                f"{group.title} is left out of the aggregates, since its {metric} is unknown or constant."
            )
    if len(normalizations) < 2:
        return Aggregates(metric, {}, [], omissions)

    arms_by_name = defaultdict[str, dict[EnvResults, ArmResults]](dict)
    for group in normalizations:
        for arm in group.arms:
            arms_by_name[arm.name] |= {group: arm} if _compute_run_scores(arm, metric) else {}
    aggregates = [
        ArmAggregate(arms, _build_strata(arms, normalizations, metric))
        for arms in arms_by_name.values()
        if len(arms) == len(normalizations)
    ]
    if partial_names := [name for name, arms in arms_by_name.items() if len(arms) < len(normalizations)]:
        omissions.append(
            f"The aggregates leave out the arms that lack a result on some environment: "
            f"{'; '.join(partial_names)}."
        )
    return Aggregates(metric, normalizations, aggregates, omissions)


def _compute_run_scores(arm: ArmResults, metric: str) -> dict[int, float]:
    """Return the mean of `metric` over the tasks, by seed. The result is empty if any is unknown."""
    scores = arm.compute_values(metric).mean(axis=1)
    if np.isnan(scores).any():
        return {}
    has_all_seeds = len(scores) == len(arm.seed_results)
    seeds = sorted(arm.seed_results) if has_all_seeds else arm.find_paired_seeds(arm.baseline)
    return dict(zip(seeds, scores.tolist(), strict=True))


def _build_strata(
    arms: dict[EnvResults, ArmResults], normalizations: dict[EnvResults, Normalization], metric: str
) -> list[np.ndarray]:
    """Return the normalized scores, with the held-out sets of the same runs in one stratum."""
    columns_by_runs = defaultdict(list)
    for group, arm in arms.items():
        scores = _compute_run_scores(arm, metric)
        runs = tuple(arm.seed_results[seed].directory for seed in scores)
        columns_by_runs[runs].append(normalizations[group].normalize_scores(np.array([*scores.values()])))
    return [np.column_stack(columns) for columns in columns_by_runs.values()]


def _find_normalization(
    group: EnvResults, metric: str, reference_scores: tuple[float, float] | None
) -> Normalization | None:
    """Return the user's scale, the metric's own, or else the range over all arms, the hidden ones too."""
    scores = [score for arm in group.all_arms for score in _compute_run_scores(arm, metric).values()]
    if not scores:
        return None
    if reference_scores:
        zero_score, unit_score = reference_scores
        if (unit_score < zero_score) != (metric in LOWER_IS_BETTER):
            raise InputError(
                f"The reference scores of {group.name} are {zero_score:g} and {unit_score:g}. "
                f"Give the worse {metric} first."
            )
        return Normalization(zero_score, unit_score, "given")
    if metric.endswith(SUCCESS_RATE) and not get_info_key(metric):
        return Normalization(0, 1, "the metric's range")
    if metric in CENSORING_FLAGS:
        return Normalization(group.settings[f"eval.{group.budget_unit}"], 0, "the budget")
    origin = "worst and best run"
    prefix = GREEDY_PREFIX if metric.startswith(GREEDY_PREFIX) else ""
    return_metrics = [prefix + name for name in _RETURN_METRICS]
    if metric in return_metrics:  # the range of learning, on which small differences between arms stay small
        origin = _LEARNING_ORIGIN
        scores = [
            float(arm.compute_values(name).mean())
            for arm in group.all_arms
            for name in return_metrics
            if _compute_run_scores(arm, name)
        ]
    if min(scores) == max(scores):
        return None
    worst_score, *_, best_score = sorted(scores, reverse=metric in LOWER_IS_BETTER)
    return Normalization(worst_score, best_score, origin)
