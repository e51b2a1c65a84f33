"""Running every arm of a plan, and writing the run directory."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headstart import __version__
from headstart.base.budget import Budget
from headstart.base.dependencies.code import hash_code
from headstart.base.nested_dict import Tree
from headstart.base.provenance import count_source_steps
from headstart.base.serialization import write_json
from headstart.config.naming import CONTROL_NAME
from headstart.envs.gymnasium.adapter import GymnasiumBackedEnv
from headstart.execution.cache import ResultCache, get_library_versions
from headstart.execution.callbacks import EXTRACTION_STAGE, Callback
from headstart.execution.runner import Runner
from headstart.priors.prior import Prior
from headstart.protocols.controls import describe_controls, list_control_trials
from headstart.protocols.info_probe import probe_info_keys
from headstart.protocols.plan import Plan
from headstart.protocols.transfer import ArmConfig, Extraction
from headstart.protocols.tuning import get_search_space, sample_candidates, select_candidate, tune_arm
from headstart.results import metrics
from headstart.results.curves import Curves, write_curves
from headstart.results.info_metrics import check_listed_keys, fill_missing_successes
from headstart.results.run_directory import FORMAT, SUMMARY, RunDirectory


@dataclass(frozen=True)
class _EvaluatedArm:
    arm: ArmConfig
    tuning: Tree | None
    extraction: Extraction
    curves: Curves
    is_control: bool = False


def run_plan(
    plan: Plan, directory: RunDirectory, callbacks: Sequence[Callback], worker_count: int | None
) -> None:
    """Run every arm of `plan`, and write the results to `directory`, whose lock the caller holds."""
    config = plan.experiment
    shared_cache = ResultCache(directory.cache_directory, plan.dependencies)
    if directory.read_summary() and not plan.is_current(directory):
        logging.getLogger("headstart").info("The code or the input files have changed, so this runs again.")
        directory.invalidate_results()
    tasks = plan.tasks[config.eval.split]
    if config.eval.info_metrics and isinstance(tasks[0].env, GymnasiumBackedEnv):
        probe_info_keys(tasks[0].env, config.eval.info_metrics)
    records = [task.to_record() for task in plan.protocol.all_tasks]
    write_json(directory.path / "tasks.json", records, allow_nan=True)
    planned_budgets = _plan_budgets(plan, shared_cache)
    for callback in callbacks:
        callback.on_run_start(planned_budgets)
    with Runner(shared_cache, worker_count or config.jobs, callbacks) as runner:
        method_cache = shared_cache
        if config.redo:
            method_cache = dataclasses.replace(shared_cache, min_timestamp=time.time())
        method_result = _run_arm(plan, plan.arms[-1], runner, method_cache)
        results = [_run_arm(plan, arm, runner, shared_cache) for arm in plan.arms[:-1]]
        if config.controls:
            results.append(_run_control(plan, runner, shared_cache))
        results.append(method_result)
        arm_curves = fill_missing_successes([result.curves for result in results])
        check_listed_keys(arm_curves, config.eval.info_metrics or ())
        results = [
            dataclasses.replace(result, curves=curves)
            for result, curves in zip(results, arm_curves, strict=True)
        ]
        best_returns = runner.map(lambda task: task.env.compute_best_return(), tasks, is_compiled=True)
    summary = _build_summary(plan, results, best_returns) | {"stages": runner.summarize_stages()}
    all_curves = list(filter(None, [method_result.extraction.curves, *arm_curves]))
    (directory.path / SUMMARY).unlink(missing_ok=True)  # it has the other files' checksums, so it comes last
    method_result.extraction.prior.save(directory.path / "prior")
    write_curves(directory.path / "curves.parquet", config.env.name, config.seed, all_curves)
    write_json(directory.path / SUMMARY, summary | {"checksums": directory.compute_checksums()})


def _plan_budgets(plan: Plan, cache: ResultCache) -> dict[str, Budget]:
    """Return the total budget of each stage, in order. A baseline that is already in `cache` has none."""
    config = plan.experiment
    budgets = {}

    def multiply_budget(budget: Budget, lifetime_count: int) -> Budget:
        return budget.with_size(budget.size * lifetime_count)

    if plan.protocol.uses_source(plan.arms[-1]):
        budgets[EXTRACTION_STAGE] = multiply_budget(config.source.budget, len(plan.tasks["source"]))
    task_budget = multiply_budget(config.eval.budget, config.eval.repeats)
    tasks = plan.tasks[config.eval.split]
    for arm in reversed(plan.arms):
        if config.tune:
            task_count = len(sample_candidates(arm, config)) * len(plan.tasks["validation"])
            budgets[f"tune {arm.name}"] = multiply_budget(task_budget, task_count)
        is_cached = False
        if arm.is_baseline:
            prior = Prior(tasks[0].env.get_spaces().actions)
            is_cached = cache.get_path(
                plan.protocol.create_jobs(arm, prior, config.eval.split)[-1].key
            ).exists()
        budgets[f"evaluate {arm.name}"] = multiply_budget(task_budget, 0 if is_cached else len(tasks))
    if config.controls:
        task_count = len(list_control_trials(config)) * len(plan.tasks["validation"])
        budgets[f"tune {CONTROL_NAME}"] = multiply_budget(task_budget, task_count)
        budgets[f"evaluate {CONTROL_NAME}"] = multiply_budget(task_budget, len(tasks))
    return budgets


def _run_arm(plan: Plan, arm: ArmConfig, runner: Runner, cache: ResultCache) -> _EvaluatedArm:
    config = plan.experiment
    protocol = plan.protocol
    tuned_arm, tuning = tune_arm(arm, protocol, runner, cache) if config.tune else (arm, None)
    curves, extraction = protocol.evaluate_arm(
        tuned_arm, config.eval.split, f"evaluate {arm.name}", runner, cache
    )
    return _EvaluatedArm(arm, tuning, extraction, curves)


def _run_control(plan: Plan, runner: Runner, cache: ResultCache) -> _EvaluatedArm:
    arm, tuning = select_candidate(list_control_trials(plan.experiment), plan.protocol, runner, cache)
    split = plan.experiment.eval.split
    curves, extraction = plan.protocol.evaluate_arm(arm, split, f"evaluate {arm.name}", runner, cache)
    return _EvaluatedArm(arm, tuning, extraction, curves, is_control=True)


def _describe_arm(arm: ArmConfig, plan: Plan) -> Tree:
    """Return the settings that distinguish an arm. Two runs' arms are pooled only if these are equal."""
    config = plan.experiment
    record = config.to_record()
    settings = {"learner": record["learner"] | arm.learner.model_dump(mode="json")}
    settings["method"] = {"name": "none"} if arm.is_baseline else record["method"]
    if plan.protocol.uses_source(arm):
        settings["source"] = record["source"] | {"tasks": config.tasks.n_source}
        settings |= {"demos": config.dataset.checksum} if config.dataset else {}
    if config.tune:
        settings["tuning"] = {"trials": config.tuning.trials, "tasks": config.tasks.n_validation}
        settings["tuning"] |= get_search_space(arm, config.tuning)
        settings["tuning"] |= {} if arm.is_baseline else {"refit": config.tuning.refit}
    return settings


def _build_summary(plan: Plan, results: list[_EvaluatedArm], best_returns: list[float | None]) -> Tree:
    config = plan.experiment
    tasks = plan.tasks[config.eval.split]
    thresholds = [plan.protocol.get_threshold(task) for task in tasks]
    task_metrics = [
        metrics.compute_task_metrics(
            result.curves,
            np.array(best_returns, float),
            np.array(thresholds, float),
            config.eval.window,
            config.eval.stop_after,
        )
        for result in results
    ]
    metrics_by_arm = dict(zip((result.arm.name for result in results), task_metrics, strict=True))
    baseline = metrics_by_arm[plan.arms[0].name] if plan.arms[0].is_baseline else None
    arms = {
        result.arm.name: {
            "method": CONTROL_NAME if result.is_control else result.arm.method.name,
            "metrics": metrics.aggregate_metrics(metrics.add_baseline_metrics(values, baseline)),
            "source_steps": count_source_steps(result.extraction.prior.provenance),
            "prior_checksum": result.extraction.prior.content_hash,
            "tuning": result.tuning,
            "settings": describe_controls(config) if result.is_control else _describe_arm(result.arm, plan),
        }
        for result, values in zip(results, task_metrics, strict=True)
    }
    method_result = results[-1]
    notes = plan.list_notes() + config.env.list_budget_notes(method_result.curves.steps.sum(axis=2).mean())
    return {
        "format": FORMAT,
        "versions": {"headstart": __version__, **get_library_versions()},
        "code": hash_code(__name__),
        "dependencies": plan.dependencies.describe_run(),
        "inputs": plan.dependencies.collect_inputs(),
        "key": plan.key,
        "env": config.env.name,
        "seed": config.seed,
        "split": config.eval.split,
        "notes": notes + [f"{config.arm}: {note}" for note in method_result.extraction.notes],
        "remarks": [f"{config.arm}: {remark}" for remark in method_result.extraction.remarks],
        "arms": arms,
        "tasks": [
            {
                "set": task.set_name,
                "content": task.content_digest,
                "equals_source": plan.is_source_task(task),
                "best_return": best_return,
                "threshold": threshold,
            }
            for task, best_return, threshold in zip(tasks, best_returns, thresholds, strict=True)
        ],
    }
