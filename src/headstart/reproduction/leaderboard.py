"""The table of each method's regret, its cost in source steps, and the tasks that amortize that cost."""

from itertools import zip_longest

from headstart.report.collection import EnvResults
from headstart.report.controls import find_control, format_break_even, format_regret_ratio
from headstart.report.tables import TableRows, format_interval, format_number, format_prior_count
from headstart.results.statistics import compute_confidence_interval

_UNPUBLISHED_METHODS = (
    "none",
    "auto",
    "combined",
    "macros_search",
    "options_mdl",
    "pooled",
    "fine_tune",
    "control",
    "model",
    "empty_model",
    "repeat_macros",
    "count_bonus",
)


def build_leaderboard(group: EnvResults) -> TableRows:
    """Return the arms by ascending `regret_share`, or no rows if no arm has a paired baseline."""
    regret_shares = {
        arm: arm.linearize_values("regret_share")
        for arm in group.arms
        if arm.compute_differences(arm.baseline, "regret") is not None
    }
    if not regret_shares:
        return []
    ranked_arms = sorted(regret_shares, key=lambda arm: regret_shares[arm].mean())
    rows = [[group.title, "share of regret", "95% interval", "source steps", "paid off after"]]
    for arm in ranked_arms:
        rows.append(
            [
                arm.name + format_prior_count(arm),
                format_number(regret_shares[arm].mean()),
                format_interval(*compute_confidence_interval(regret_shares[arm], arm.has_shared_tasks)),
                format_number(arm.source_steps),
                format_break_even(arm, arm.baseline, group),
            ]
        )
    best_published = next((arm for arm in ranked_arms if arm.method not in _UNPUBLISHED_METHODS), None)
    auto_arm = group.find_arm("auto")
    if best_published and auto_arm:
        differences = auto_arm.linearize_differences(best_published, "regret_share")
        if differences is not None:
            label = f"auto minus the best published, {best_published.name}"
            interval = format_interval(*compute_confidence_interval(differences, auto_arm.has_shared_tasks))
            rows.append([label, format_number(differences.mean()), interval, "", ""])
    if control := find_control(group):
        rows[0] += ["share of control's regret", "paid off against control"]
        for row, arm in zip_longest(rows[1:], ranked_arms):
            is_compared = arm is not None and arm is not control
            cells = (
                [format_regret_ratio(arm, control), format_break_even(arm, control, group)]
                if is_compared
                else ["", ""]
            )
            row.extend(cells)
    return rows
