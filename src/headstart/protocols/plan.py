"""Sampling a run's tasks, creating its arms, and validating the settings before any training."""

import json

from headstart.base.dependencies import audit
from headstart.base.dependencies.code import collect_hashed_modules
from headstart.base.dependencies.tracker import DependencyTracker
from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.provenance import merge_provenance
from headstart.config.experiment import ExperimentConfig
from headstart.envs.gymnasium.adapter import GymnasiumBackedEnv
from headstart.envs.sampling import is_recorded
from headstart.envs.tasks import Task, identify_tasks, load_tasks, sample_example_env
from headstart.execution.cache import compute_cache_key
from headstart.execution.hogwild import check_workers
from headstart.learners.validation import check_agent
from headstart.methods.baselines.source_free import NoPrior
from headstart.methods.extraction import check_method
from headstart.methods.solver import check_early_stopping, check_solver
from headstart.methods.source import Source
from headstart.protocols.controls import check_controls
from headstart.protocols.sequential import SequentialProtocol
from headstart.protocols.transfer import ArmConfig, TransferProtocol
from headstart.results.info_metrics import SUCCESS_RATE
from headstart.results.metrics import GREEDY_PREFIX, THRESHOLD_METRICS, get_info_key
from headstart.results.run_directory import RunDirectory, get_result_settings

PROTOCOLS = {"transfer": TransferProtocol, "sequential": SequentialProtocol}
MAX_EPISODES = 20_000_000  # in one stage, which keeps its curves within memory
MAX_STEPS = 1_000_000_000  # in one stage with a step budget

type TasksBySplit = dict[str, list[Task]]


class Plan:
    """A validated run: its config, tasks, arms and protocol."""

    def __init__(
        self,
        experiment: ExperimentConfig,
        task_cache: dict[str, TasksBySplit] | None = None,
        tasks: TasksBySplit | None = None,
    ) -> None:
        """Plans that share a `task_cache` sample equal tasks only once. With `tasks`, none are sampled."""
        self.experiment = experiment
        _check_size(experiment)
        _check_metric(experiment)
        _check_info_settings(experiment)
        self.arms = _create_arms(experiment)
        """The baseline, if there is one, followed by the method's arm."""
        dataset_provenance = dict(experiment.dataset.provenance) if experiment.dataset else {}
        provenance = merge_provenance(experiment.method.provenance, dataset_provenance)
        self.provenance = provenance and provenance | {
            "tasks": identify_tasks(experiment.env, provenance["tasks"])
        }
        """The provenance of the loaded prior or demonstrations."""
        audit.files_by_reader.pop(audit.SIMULATOR, None)  # recorded for an earlier run
        with collect_hashed_modules() as root_modules:
            self.tasks = tasks or self._sample_tasks({} if task_cache is None else task_cache)
            self.protocol = PROTOCOLS[experiment.protocol](experiment, self.tasks)
            self._validate_settings()
            self.key = self._compute_key()
            """A digest of the settings and the code that the results depend on."""
        self.dependencies = DependencyTracker(root_modules)

    @classmethod
    def from_run(cls, experiment: ExperimentConfig, directory: RunDirectory) -> Plan:
        """Return the plan of a finished run, with its stored tasks."""
        records = json.loads((directory.path / "tasks.json").read_bytes())
        return cls(experiment, tasks=load_tasks(experiment.env, records))

    def is_done(self, directory: RunDirectory) -> bool:
        """Return whether the run can be skipped, because `directory` is current and `redo` is false."""
        return not self.experiment.redo and self.is_current(directory)

    def is_current(self, directory: RunDirectory) -> bool:
        """Return whether `directory` has this run's intact results, from the present code and files."""
        summary = directory.read_summary() or {}
        return (
            summary.get("key") == self.key
            and self.dependencies.is_current(summary["inputs"])
            and summary["checksums"] == directory.compute_checksums()
        )

    def is_source_task(self, task: Task) -> bool:
        """Return whether the run's prior is, or would be, trained on `task`."""
        if is_recorded(task.behavior, self.provenance.get("tasks", ())):
            return True
        if self.experiment.method.provenance and not self.protocol.uses_source(self.arms[-1]):
            return False
        return any(task.behavior.is_same_task(source.behavior) for source in self.tasks["source"])

    def list_notes(self) -> list[str]:
        """Return the report's warnings about the settings."""
        config = self.experiment
        tasks = self.tasks[config.eval.split]
        env = (
            sample_example_env(config.env, config.tasks)
            if isinstance(config.env, GymnasiumBackedEnv)
            else config.env
        )
        notes = env.list_notes() + config.learner.list_notes(tasks[0].env) + self.protocol.list_notes()
        if config.dataset:
            notes += config.dataset.list_notes([task.env.get_spaces() for task in self.tasks["source"]])
        if config.method.uses_features and self.protocol.states_differ:
            notes.append(
                f"The tasks do not all have the same states. The prior of {config.method.name} depends "
                "on a state's features, such as its position, so it may not apply in another layout."
            )
        if config.eval.split == "heldout" and all(map(self.is_source_task, tasks)):
            notes.append(
                "The tasks do not vary, so this measures reuse on the same task, not transfer to new ones. "
                "Set tasks.vary to change that."
            )
        if not config.method.has_known_origin or (config.dataset and not config.dataset.provenance):
            origin = "demonstrations do" if config.dataset else "prior does"
            notes.append(
                f"The {origin} not record any source task, so held-out tasks could not be drawn apart from "
                "those, and the steps spent on them are not counted."
            )
        if config.tune and config.eval.split == "validation":
            notes.append("Settings were tuned on the same validation tasks, so these scores are optimistic.")
        return notes

    def _sample_tasks(self, task_cache: dict[str, TasksBySplit]) -> TasksBySplit:
        config = self.experiment
        has_validation = config.tune or config.eval.split == "validation"
        trained_on = self.provenance.get("tasks", [])
        key = hash_tree(
            [config.env.get_identity(), config.tasks.get_identity(), config.seed, has_validation, trained_on]
        )
        if key not in task_cache:
            task_cache[key] = config.tasks.sample_tasks(config.env, config.seed, has_validation, trained_on)
        return task_cache[key]

    def _validate_settings(self) -> None:
        """Raise `InputError` if the learner, the method or the protocol cannot run on the tasks."""
        config = self.experiment
        protocol = self.protocol
        method = config.method
        arm = self.arms[-1]
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise InputError(f"arm={config.arm} is the baseline's name. Choose another.")
        source = Source(protocol.create_context(arm))
        for task in protocol.all_tasks:
            spaces = task.env.get_spaces()
            config.learner.check(spaces)
            if spaces.actions != source.actions:
                raise InputError(
                    f"The {task} has {spaces.actions}, but source task 0 has {source.actions}. "
                    "Vary only settings that leave the actions as they are."
                )
        check_agent(config.learner, source.tasks[0].env.get_spaces(), protocol.uses_source(arm))
        check_workers("learner", config.learner, config.env)
        if config.eval.stop_after:
            check_early_stopping("eval", protocol.get_threshold(protocol.all_tasks[0]), config.learner)
        protocol.check_settings()
        if config.demos and (config.prior or (method.uses_source and not method.learns_from_demonstrations)):
            setting = "prior=" if config.prior else f"method={method.name}"
            raise InputError(
                f"{setting} has no use for demos=. Leave one out, or use method=options or macros."
            )
        if protocol.uses_source(arm):
            check_solver(source.context)
            if source.dataset:
                source.episodes()  # which raises if they do not fit the tasks
        check_method(method, source)
        check_controls(protocol)
        for group in ("learner", "method") if config.tune else ():
            for key, values in getattr(config.tuning, group).items():
                for value in values:
                    getattr(config, group).replace({key: value}, f"tuning.{group}")

    def _compute_key(self) -> str:
        config = self.experiment
        learners = [config.learner, *(candidate.learner for candidate in config.controls or ())]
        methods = [config.method, *(candidate.method for candidate in config.controls or ())]
        if self.protocol.uses_source(self.arms[-1]):
            learners.append(self.protocol.create_context(self.arms[-1]).source_learner)
        return compute_cache_key(
            {
                "settings": get_result_settings(config.to_record()),
                "code": [settings.get_identity() for settings in (*methods, *learners)],
                "tasks": [task.identity for task in self.protocol.all_tasks],
                "dataset": config.dataset and config.dataset.checksum,
                "provenance": self.provenance,
            }
        )


def _create_arms(config: ExperimentConfig) -> list[ArmConfig]:
    arm = ArmConfig(config.arm, config.method, config.learner)
    if arm.is_baseline:
        return [ArmConfig(config.arm, config.method, config.learner.reset_prior_settings())]
    baseline = ArmConfig(config.baseline_arm, NoPrior(), config.learner.reset_prior_settings())
    return [baseline, arm] if config.baseline else [arm]


def _check_size(config: ExperimentConfig) -> None:
    """Raise `InputError` if the budgets of one stage's lifetimes add up to more than the limit."""
    tasks = config.tasks
    lifetime_count = (
        max(tasks.n_heldout * (len(tasks.heldout) or 1), tasks.n_validation) * config.eval.repeats
    )
    stages = (
        (config.eval.budget, lifetime_count, f"eval.{config.eval.budget.unit}, eval.repeats"),
        (config.source.budget, tasks.n_source, f"source.{config.source.budget.unit}"),
    )
    for budget, budget_count, keys in stages:
        limit = MAX_EPISODES if budget.steps is None else MAX_STEPS
        if budget_count * budget.size > limit:
            raise InputError(
                f"A stage may have at most {limit:,} {budget.unit} over all its tasks. "
                f"Lower {keys} or the number of tasks."
            )


def _check_info_settings(config: ExperimentConfig) -> None:
    """Raise `InputError` if a setting needs `info` from an environment that has none."""
    if isinstance(config.env, GymnasiumBackedEnv):
        return
    reason = f"needs the info of a Gymnasium environment, and env={config.env.name} has none."
    if config.eval.info_metrics:
        raise InputError(f"eval.info_metrics=[{','.join(config.eval.info_metrics)}] {reason}")
    if config.report.metric.endswith(SUCCESS_RATE):
        raise InputError(f"report.metric={config.report.metric} {reason}")


def _check_metric(config: ExperimentConfig) -> None:
    unit = config.eval.budget.unit
    metric = config.report.metric
    if metric.startswith(GREEDY_PREFIX) and not config.eval.evaluation_schedule:
        raise InputError(f"report.metric={metric} needs greedy evaluations. Set eval.test_episodes=10.")
    if metric == "greedy_steps_to_threshold" and unit != "steps":
        raise InputError(f"report.metric={metric} is not defined with eval.{unit}. Set eval.steps.")
    if (key := get_info_key(metric)) and key not in (config.eval.info_metrics or ()):
        raise InputError(f"report.metric={metric} is not recorded. Add {key} to eval.info_metrics.")
    if config.report.metric in THRESHOLD_METRICS.values() and config.report.metric != THRESHOLD_METRICS[unit]:
        raise InputError(
            f"report.metric={config.report.metric} is not defined with eval.{unit}. "
            f"Use report.metric={THRESHOLD_METRICS[unit]}."
        )
