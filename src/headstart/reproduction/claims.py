"""The measured values beside a preset's published ones, and a verdict on each of its claims."""

import functools
import inspect
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from headstart.base.errors import InputError
from headstart.base.nested_dict import format_override
from headstart.base.settings import suggest_name
from headstart.config.presets import Claim, MetricSelector, PresetAnalysis, PublishedResult
from headstart.report.collection import ArmResults, EnvResults, ReportData, SeedResult
from headstart.report.tables import (
    CaptionedTable,
    TableRows,
    describe_standard_error,
    format_estimate,
    format_interval,
    format_metric_name,
    format_number,
    format_prior_count,
)
from headstart.reproduction.paper_tables import TABLES
from headstart.reproduction.quantities import QUANTITIES
from headstart.results.metrics import LOWER_IS_BETTER
from headstart.results.statistics import compute_confidence_interval, compute_standard_error

NO_VERDICT = "no verdict"


@dataclass(frozen=True)
class Verdict:
    """The outcome of testing one claim on one group."""

    claim: str
    verdict: str
    """One of reproduced, contradicted, inconclusive and `NO_VERDICT`."""
    evidence: str


def validate_preset_names(preset: PresetAnalysis) -> None:
    """Raise `InputError` if `preset` names an unknown quantity, figure or table, or has wrong arguments."""
    from headstart.reproduction.paper_figures import FIGURES  # which imports Matplotlib

    selectors = (*preset.published, *preset.claims)
    calls = [selector.quantity.split() or [""] for selector in selectors if selector.quantity]
    _validate_names("quantity", [name for name, *_ in calls], QUANTITIES)
    _validate_names("figure", preset.figures, FIGURES)
    _validate_names("table", preset.tables, TABLES)
    for name, *arguments in calls:
        try:
            inspect.signature(QUANTITIES[name]).bind(None, *arguments)
        except TypeError as error:
            raise InputError(f"The preset gives the quantity {name} the wrong arguments: {error}.") from None


def _validate_names(kind: str, names: Iterable[str], known_names: Collection[str]) -> None:
    for name in names:
        if name not in known_names:
            hint = suggest_name(name, known_names)
            raise InputError(f"The preset asks for the unknown {kind} {name!r}. {hint}")


@functools.lru_cache(maxsize=4096)
def _measure_quantity(result: SeedResult, quantity: str) -> float:
    name, *arguments = quantity.split()
    return QUANTITIES[name](result, *arguments)


def _compute_values(
    report_data: ReportData, selector: MetricSelector, arm: ArmResults, seeds: list[int]
) -> np.ndarray:
    """Return the selected metric as [seed, task], or the selected quantity as [seed, 1]."""
    if selector.quantity is None:
        return arm.linearize_values(selector.metric)
    with report_data.skip_on_input_error():
        return np.array([[_measure_quantity(arm.seed_results[seed], selector.quantity)] for seed in seeds])
    return np.full((len(seeds), 1), np.nan)


def _select_groups(
    report_data: ReportData, preset: PresetAnalysis, selector: MetricSelector
) -> list[EnvResults]:
    return [
        group
        for group in report_data.groups
        if preset in group.presets
        and all(group.settings.get(key) == value for key, value in selector.where.items())
    ]


def _format_group_suffix(group: EnvResults, groups: list[EnvResults]) -> str:
    """Return a suffix that names `group`, unless it is the only one of `groups` and has no labels."""
    return f" [{group.title}]" if len(groups) > 1 or group.labels else ""


def _describe_budgets(report_data: ReportData) -> str:
    return f"at the {' and '.join(report_data.budgets)} budget"


def _build_published_row(
    report_data: ReportData, preset: PresetAnalysis, published: PublishedResult
) -> list[str]:
    estimates = []
    groups = _select_groups(report_data, preset, published)
    for group in groups:
        arm = group.find_arm(published.arm)
        if arm and arm.seed_results:
            values = _compute_values(report_data, published, arm, sorted(arm.seed_results))
            estimate = format_estimate(values.mean(), compute_standard_error(values))
            estimates.append(estimate + format_prior_count(arm) + _format_group_suffix(group, groups))
    published_error = np.nan if published.spread is None else published.spread
    published_estimate = format_estimate(published.value, published_error)
    return [published.label, published_estimate, "; ".join(estimates) or "not run"]


def _build_published_table(report_data: ReportData) -> TableRows:
    rows = [
        _build_published_row(report_data, preset, published)
        for preset in report_data.presets
        for published in preset.published
    ]
    return [["", "published", "ours"], *rows] if rows else []


def build_preset_tables(report_data: ReportData) -> list[CaptionedTable]:
    """Return the tables that the presets name, and the table of published and measured values."""
    tables = []
    for group in report_data.groups:
        names = {name for preset in group.presets for name in preset.tables}
        for name in sorted(names & TABLES.keys()):
            with report_data.skip_on_input_error():
                tables.append((TABLES[name].caption, TABLES[name](group)))
    standard_error = describe_standard_error(arm for group in report_data.groups for arm in group.arms)
    caption = (
        f"Published numbers beside ours, {_describe_budgets(report_data)}. Our ± is the {standard_error}."
    )
    tables.append((caption, _build_published_table(report_data)))
    return [(caption, rows) for caption, rows in tables if rows]


def build_verdict_tables(report_data: ReportData) -> list[CaptionedTable]:
    """Return a list with the table of verdicts, or an empty list if no preset has a claim."""
    rows = [[verdict.claim, verdict.verdict, verdict.evidence] for verdict in evaluate_claims(report_data)]
    if not rows:
        return []
    return [(f"The claims, {_describe_budgets(report_data)}.", [["claim", "verdict", "evidence"], *rows])]


def evaluate_claims(report_data: ReportData) -> list[Verdict]:
    """Return a verdict for each claim of each preset, on each group that the claim selects."""
    verdicts = []
    for preset in report_data.presets:
        for claim in preset.claims:
            groups = _select_groups(report_data, preset, claim)
            for group in groups:
                text = claim.text + _format_group_suffix(group, groups)
                verdicts.append(Verdict(text, *_evaluate_claim(report_data, claim, group)))
            if not groups:
                overrides = " ".join(format_override(key, value) for key, value in claim.where.items())
                verdicts.append(Verdict(claim.text, "inconclusive", f"not run with {overrides}"))
    return verdicts


def _get_claimed_range(claim: Claim) -> tuple[float, float]:
    if claim.between:
        return claim.between
    is_lower_better = not claim.quantity and claim.metric in LOWER_IS_BETTER
    return (-np.inf, 0) if is_lower_better else (0, np.inf)


def _evaluate_claim(report_data: ReportData, claim: Claim, group: EnvResults) -> tuple[str, str]:
    """Return the verdict and its evidence.

    A claim is reproduced if the 95% interval lies inside the claimed range, and contradicted if outside it.
    """
    arm = group.find_arm(claim.arm)
    other_arm = group.find_arm(claim.beats or claim.arm)
    if arm is None or other_arm is None:
        return "inconclusive", f"not run, or with several settings: {claim.beats if arm else claim.arm}"
    seeds = arm.find_paired_seeds(other_arm)
    if not seeds:
        return "inconclusive", "not run"

    subject = format_metric_name(claim.quantity or claim.metric)
    values: np.ndarray | None = _compute_values(report_data, claim, arm, seeds)
    if claim.beats:
        subject += f", {arm.name} minus {other_arm.name}"
        if claim.quantity:
            values = values - _compute_values(report_data, claim, other_arm, seeds)
        else:
            values = arm.linearize_differences(other_arm, claim.metric)
    if values is None or np.isnan(values).any():
        return "inconclusive", f"{subject} is not known here"

    low, high = compute_confidence_interval(values, arm.has_shared_tasks and not claim.quantity)
    interval = format_interval(low, high)
    evidence = f"{subject}: {format_number(values.mean())}, 95% interval {interval}, seeds: {len(seeds)}"
    if arm.has_loaded_prior or other_arm.has_loaded_prior:
        evidence += "; about one loaded prior, not its method"
    if len(seeds) < 2:
        return "inconclusive", f"{evidence}; a verdict needs at least 2 seeds"
    if arm.unfinished_count or other_arm.unfinished_count:
        return "inconclusive", f"{evidence}; unfinished"
    if not (claim.quantity or group.has_learned(arm) or group.has_learned(other_arm)):
        return NO_VERDICT, f"{evidence}; no learning was detected"

    claimed_min, claimed_max = _get_claimed_range(claim)
    is_outside = high < claimed_min or low > claimed_max
    # One arm's quantity, such as its number of skills, can be constant. But a constant 0 confirms nothing.
    can_be_constant = claim.quantity and not claim.beats and (values.any() or is_outside)
    if np.isclose(low, high, rtol=1e-12, atol=1e-12) and not can_be_constant:
        return NO_VERDICT, f"{evidence}; the value never varies"
    if is_outside:
        return "contradicted", evidence
    if claim.between:
        is_inside = claimed_min <= low and high <= claimed_max
    else:
        is_inside = claimed_min < low and high < claimed_max
    return "reproduced" if is_inside else "inconclusive", evidence
