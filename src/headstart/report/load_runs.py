"""Reading run directories into the data of a report."""

import typing
from collections import Counter
from collections.abc import Sequence

import numpy as np

from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree
from headstart.config.experiment import ReportConfig
from headstart.config.presets import PresetAnalysis
from headstart.report.caveats import build_warnings
from headstart.report.collection import EnvResults, ReportData, SeedResult
from headstart.report.grouping import RunGrouper, assign_baselines
from headstart.report.names import get_env_name
from headstart.report.schema import read_valid_config, read_valid_summary
from headstart.report.selection import ReportSelection
from headstart.report.trust import references_external_code
from headstart.report.versions import build_version
from headstart.results import metrics
from headstart.results.binning import bin_curves
from headstart.results.curves import read_curves
from headstart.results.info_metrics import SUCCESS_RATE
from headstart.results.run_directory import RunDirectory

_MAX_REMARK_COUNT = 8


def load_report_data(
    directories: Sequence[RunDirectory],
    report_config: ReportConfig,
    trusted: bool = False,
    selection: ReportSelection | None = None,
) -> ReportData:
    """Read the runs in `directories`. A corrupt or unfinished run is omitted, with a warning.

    With `trusted`, figures and claims may rerun a run whose config references code outside Headstart.
    """
    warnings = Counter[str]()
    remarks = Counter[str]()
    origins: dict[str, str] = {}  # by message, the suffix that names a run that has it
    code_digests = set()
    unfinished_configs = []
    grouper = RunGrouper()
    configs = _read_configs(directories, warnings)
    for directory, config in configs.items():
        can_rerun = trusted or not references_external_code(config)
        try:
            summary = read_valid_summary(directory)
            results = _read_seed_results(directory, config, summary, can_rerun) if summary else []
        except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
            cause = f"{directory.path} is corrupt ({error}), and counts as unfinished."
            warnings[f"{cause} Repeat its command to recompute it."] += 1
            summary = None
        if not summary:
            unfinished_configs.append(config)
            continue
        warnings.update(summary["notes"])
        remarks.update(summary["remarks"])
        if len(configs) > 1:
            origin = f" ({get_env_name(config)}, seed {config['seed']})"
            origins |= dict.fromkeys(summary["notes"] + summary["remarks"], origin)
        code_digests.add(summary["code"])
        for arm_name, set_name, result in results:
            version = build_version(summary, set_name)
            counted_result = grouper.add_result(config, set_name, version, arm_name, result)
            if not np.array_equal(counted_result.returns, result.returns, equal_nan=True):
                conflict = f"Two runs of {arm_name} with seed {config['seed']} have different returns."
                counted_path = counted_result.directory.path
                warnings[f"{conflict} A seed counts once, so only {counted_path} is used."] = 1
    for config in unfinished_configs:
        grouper.add_unfinished_run(config)

    groups = grouper.finalize_groups()
    assign_baselines(groups, report_config.baseline)  # before the selection, which must not change them
    selection = selection or ReportSelection()
    reference_scores = selection.find_reference_scores(groups)
    groups = selection.apply_to_groups(groups)
    for group in groups:
        group.warnings = build_warnings(group)
    has_multiple_versions = len(code_digests) > 1 or grouper.has_multiple_versions
    report_warnings = _build_warnings(groups, len(unfinished_configs), has_multiple_versions)
    if report_config.metric == SUCCESS_RATE:
        report_warnings += [
            f"{group.title}: No episode has success or is_success in its info, so {SUCCESS_RATE} is unknown."
            for group in groups
            if SUCCESS_RATE not in group.info_metrics
        ]
    elif report_config.metric not in typing.get_args(metrics.Metric):
        report_warnings += [
            f"{group.title}: {report_config.metric} is unknown. A greedy metric needs eval.test_episodes, "
            "and one from info needs its key there."
            for group in groups
            if report_config.metric not in (*group.info_metrics, *group.optional_metrics)
        ]
    presets = {
        hash_tree(config["preset"]): config["preset"] for config in configs.values() if config.get("preset")
    }
    return ReportData(
        groups=groups,
        config=report_config,
        presets=[PresetAnalysis.parse(preset) for preset in presets.values()],
        budgets=sorted({config["budget"] for config in configs.values()}),
        warnings=report_warnings + _rank_messages(warnings, origins),
        remarks=_truncate_remarks(_rank_messages(remarks, origins)),
        reference_scores=reference_scores,
    )


def _read_configs(directories: Sequence[RunDirectory], warnings: Counter[str]) -> dict[RunDirectory, Tree]:
    """Return the valid configs, and add a message to `warnings` for each of the others."""
    configs = {}
    for directory in directories:
        try:
            configs[directory] = read_valid_config(directory)
        except InputError:
            raise
        except ValueError as error:
            warnings[f"{directory.path} is corrupt ({error}), and is left out."] += 1
    if not configs:
        raise InputError(f"No run can be read. {next(iter(warnings), '')}")
    return configs


def _read_seed_results(
    directory: RunDirectory, config: Tree, summary: Tree, can_rerun: bool
) -> list[tuple[str, str, SeedResult]]:
    """Return (arm name, held-out set name, result) for each arm and set of a finished run."""
    tasks = summary["tasks"]
    best_returns = np.array([task["best_return"] for task in tasks], float)
    thresholds = np.array([task["threshold"] for task in tasks], float)
    results = []
    for curves in read_curves(directory.path / "curves.parquet", summary["split"]):
        if len(curves.returns) != len(tasks):
            raise ValueError(f"its summary has {len(tasks)} tasks, but its curves have {len(curves.returns)}")
        task_metrics = metrics.compute_task_metrics(
            curves, best_returns, thresholds, config["eval"]["window"], config["eval"]["stop_after"]
        )
        binned = bin_curves(curves)
        evaluations = curves.evaluations
        greedy_curves = evaluations.compute_mean_curves() if evaluations else {}
        lifetime_steps = curves.steps.sum(axis=2).min(axis=1)
        for set_name in dict.fromkeys(task["set"] for task in tasks):
            indices = [index for index, task in enumerate(tasks) if task["set"] == set_name]
            complete = curves.complete[indices]
            steps = curves.steps[indices]
            returns = curves.returns[indices][complete]
            result = SeedResult(
                directory=directory,
                arm_summary=summary["arms"][curves.arm],
                is_main_arm=curves.arm == config["arm"],
                can_rerun=can_rerun,
                task_indices=indices,
                task_digests=[tasks[index]["content"] for index in indices],
                metrics={name: values[indices] for name, values in task_metrics.items()},
                positions=binned.positions,
                returns=binned.returns[indices].astype(np.float32),
                steps=binned.steps[indices].astype(np.float32),
                completed_bins=binned.completed_bins[indices],
                lifetime_steps=lifetime_steps[indices],
                return_range=(float(returns.min()), float(returns.max())) if len(returns) else (),
                incomplete_fraction=float(steps[~complete].sum() / steps.sum()),
                source_overlap_count=sum(tasks[index]["equals_source"] for index in indices),
                info={name: means[indices] for name, means in binned.info.items()},
                evaluation_positions=evaluations.positions if evaluations else np.empty(0),
                greedy_curves={name: means[indices] for name, means in greedy_curves.items()},
            )
            results.append((curves.arm, set_name, result))
    return results


def _build_warnings(
    groups: list[EnvResults], unfinished_count: int, has_multiple_versions: bool
) -> list[str]:
    warnings = [f"{group.title}: {warning}" for group in groups for warning in group.warnings]
    if has_multiple_versions:
        warnings.append(
            "These runs differ in their code, packages, input files or evaluated tasks. Each version has its "
            "own table. Repeat the command of an outdated run to recompute it."
        )
    if unfinished_count:
        warnings.append(
            f"Unfinished or failed runs: {unfinished_count}. They are left out, and their arms are marked "
            "with *. If failure depends on the seed, the remaining seeds are a biased sample."
        )
    if any(len(arm.seed_results) == 1 for group in groups for arm in group.arms):
        warnings.append(
            "With one seed, ± and the interval cover the choice of tasks only. They cannot show how much the "
            "result depends on the source tasks and the prior that was learned from them: run several seeds."
        )
    return warnings


def _rank_messages(counts: Counter[str], origins: dict[str, str]) -> list[str]:
    """Return the messages by descending frequency. A message that only one run has names that run."""
    return [
        message + origins.get(message, "") if count == 1 else message
        for message, count in counts.most_common()
    ]


def _truncate_remarks(remarks: list[str]) -> list[str]:
    omitted_count = len(remarks) - _MAX_REMARK_COUNT
    if omitted_count <= 0:
        return remarks
    return [*remarks[:_MAX_REMARK_COUNT], f"{omitted_count} more remarks are in the runs' summary.json."]
