"""The sequential protocol: every arm fine-tunes one pretrained policy, and a prior may keep learning."""

import dataclasses
from collections.abc import Sequence
from typing import Any, override

from headstart.base.errors import InputError
from headstart.base.provenance import merge_provenance
from headstart.base.seeding import make_rng
from headstart.execution.cache import Checkpoint, ResultCache, compute_cache_key
from headstart.execution.callbacks import ProgressReport
from headstart.execution.checkpoint import capture_state, restore_state
from headstart.execution.evaluation import GreedyEvaluator
from headstart.execution.jobs import Job, LifetimeResult
from headstart.execution.ledger import Cost
from headstart.execution.runner import Runner, sum_budgets
from headstart.methods.base import PriorUpdater
from headstart.methods.meta.meta_rollout import AdvisedLifetime
from headstart.methods.source import Source
from headstart.priors import storage
from headstart.priors.prior import Prior
from headstart.protocols.transfer import ArmConfig, Extraction, TransferProtocol
from headstart.results.curves import Curves


class SequentialProtocol(TransferProtocol):
    """Every arm starts from the policy of one source task, and a method may update its prior throughout."""

    @override
    def check_settings(self) -> None:
        config = self.experiment
        if config.tasks.n_source > 1 or config.source.solver == "exact" or config.demos:
            raise InputError(
                "protocol=sequential fine-tunes one learned policy. Use tasks.n_source=1, "
                "and leave out source.solver and demos."
            )
        backend = "vectorized" if getattr(config.learner, "n_envs", None) else config.learner.backend
        if config.method.updates_prior and backend != "loop":
            raise InputError(
                f"With protocol=sequential, method={config.method.name} updates its prior after every "
                f"episode, which the {backend} backend of learner={config.learner.name} "
                "does not support. Use a built-in learner, and leave out learner.n_envs."
            )
        if not config.learner.uses_features and self.states_differ:
            raise InputError("protocol=sequential would fine-tune a table, but these tasks' states differ.")

    @override
    def list_notes(self) -> list[str]:
        return [
            "These results are sequential: every arm fine-tunes one pretrained policy, and an advisor "
            "goes on learning from each task to the next, so tasks are not independent."
        ]

    @override
    def uses_source(self, arm: ArmConfig) -> bool:
        return True

    @override
    def get_baseline_prior(self, prior: Prior) -> Prior:
        return Prior(prior.actions, parameters=prior.parameters)

    @override
    def _run_method(self, arm: ArmConfig, source: Source) -> Prior:
        pretrained = Prior(source.actions, parameters=source.solutions[0])
        if arm.method.updates_prior:
            return pretrained
        child_source = source.create_child(base_prior=pretrained)
        prior = super()._run_method(arm, child_source)
        source.add_records(child_source.notes, child_source.remarks, child_source.curves)
        return prior

    @override
    def evaluate_arm(
        self, arm: ArmConfig, split: str, stage: str, runner: Runner, cache: ResultCache
    ) -> tuple[Curves, Extraction]:
        if not arm.method.updates_prior:
            return super().evaluate_arm(arm, split, stage, runner, cache)
        extraction = self.extract_prior(arm, runner, cache)
        jobs = self.create_jobs(arm, extraction.prior, split)
        context = dataclasses.replace(self.create_context(arm), base_prior=extraction.prior)
        source = Source(context, runner, cache)

        def compute_result(checkpoint: Checkpoint) -> dict[str, Any]:
            updater = arm.method.start_updates(source, make_rng(source.seed, "extract"))
            logs = run_jobs_in_sequence(updater, jobs, stage, runner, checkpoint)
            return {
                "prior": updater.get_prior().to_tree(),
                "notes": source.notes,
                "remarks": source.remarks,
                "logs": logs,
            }

        key = compute_cache_key([arm.method.get_identity(), [job.key for job in jobs]])
        with runner.track_stage(stage, sum_budgets(jobs)) as results:
            tree = cache.get_or_compute(key, compute_result)
            results += [LifetimeResult(**log, parameters={}, transitions=None) for log in tree["logs"]]
        step_count = sum(int(result.steps.sum()) for result in results)
        runner.ledger.record_cost(key, Cost(stage, step_count, len(results)))
        # The final prior has been trained on these tasks too.
        provenance = {"tasks": [task.describe_origin() for task in self.tasks[split]], "costs": {}}
        provenance = merge_provenance(extraction.prior.provenance, provenance)
        prior = dataclasses.replace(storage.from_tree(tree["prior"]), provenance=provenance)
        extraction = Extraction(
            prior, extraction.notes + tree["notes"], extraction.remarks + tree["remarks"], extraction.curves
        )
        return self.build_curves(arm, split, results), extraction


def run_jobs_in_sequence(
    updater: PriorUpdater, jobs: Sequence[Job], stage: str, runner: Runner, checkpoint: Checkpoint
) -> list[dict[str, Any]]:
    """Update the prior from each finished episode, and return each job's episode log."""
    logs: list[dict[str, Any]] = []
    if checkpoint_data := checkpoint.load():
        restore_state(updater.get_state(), checkpoint_data["state"])
        logs = checkpoint_data["logs"]
    for job in jobs[len(logs) :]:
        job.seed_global_generators()
        advised_lifetime = AdvisedLifetime(dataclasses.replace(job, prior=updater.get_prior()))
        lifetime = advised_lifetime.lifetime
        evaluator = GreedyEvaluator(job)
        while not lifetime.is_finished:
            evaluator.evaluate_lifetime(lifetime, lifetime.elapsed_step_count, lifetime.step.episode)
            position = lifetime.step.episode if job.budget.steps is None else lifetime.elapsed_step_count
            segment = advised_lifetime.run_until(position + 1)
            if len(segment.returns):
                updater.update_prior(segment)
                advised_lifetime.load_policy(updater.get_prior())
            job.stop_if_solved(lifetime)
            runner.report_progress(stage, ProgressReport.from_episodes(segment.returns, segment.lengths))
        evaluator.evaluate_lifetime(
            lifetime, lifetime.elapsed_step_count, lifetime.step.episode, is_final=True
        )
        logs.append(job.get_episode_log(lifetime) | evaluator.get_log())
        if checkpoint.is_due:
            checkpoint.save({"state": capture_state(updater.get_state()), "logs": logs})
    return logs
