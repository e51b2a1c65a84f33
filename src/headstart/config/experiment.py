"""The schema of one run's config."""

import math
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, InstanceOf, SerializeAsAny

from headstart.base.budget import EvaluationSchedule
from headstart.base.budget_settings import BudgetSettings
from headstart.base.nested_dict import Tree, flatten
from headstart.base.renamed_keys import describe_rename
from headstart.base.settings import PositiveInt, Seed, Settings
from headstart.config.presets import PresetAnalysis
from headstart.demonstrations.datasets import Dataset
from headstart.envs.base import Env
from headstart.envs.tasks import Tasks
from headstart.learners.base import Learner
from headstart.methods.base import Method
from headstart.methods.context import SourceTraining
from headstart.networks.config import Device
from headstart.results.metrics import MetricName
from headstart.results.run_directory import FORMAT

SearchSpace = dict[str, Annotated[list[Any], Field(min_length=1)]]

_DEFAULT_INTERVAL_COUNT = 10
_DEFAULT_TEST_EPISODES = 10
_MAX_TEST_EPISODES = 100_000  # in one lifetime


class EvalConfig(BudgetSettings):
    """How each arm is evaluated: the tasks, the number of lifetimes and the budget of each lifetime."""

    repeats: Annotated[int, Field(ge=1, le=10_000)] = 1
    """The number of lifetimes on each task."""
    split: Literal["heldout", "validation"] = "heldout"
    """The tasks to evaluate on. Use `validation` in sweeps that select hyperparameters."""
    window: PositiveInt | None = None
    """The episodes (steps, with `eval.steps`) in the initial and the final window. Null means 5% of all."""
    threshold: float | None = None
    """The return at which a task counts as solved. Null uses the environment's threshold."""
    stop_after: PositiveInt | None = None
    """Stop a lifetime after this many consecutive episodes at the threshold. Null disables early stopping."""
    info_metrics: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """Keys of a Gymnasium environment's `info` to record. `success` and `is_success` are always recorded."""
    test_interval: PositiveInt | None = None
    """The episodes (steps, with `eval.steps`) between greedy evaluations. Null means 10% of all."""
    test_episodes: Annotated[int, Field(ge=0)] | None = None
    """The episodes in each greedy evaluation, or 0 for none. Null means 10 with `test_interval`, else 0."""

    @property
    def evaluation_schedule(self) -> EvaluationSchedule | None:
        """The schedule of greedy evaluations, or None if there are none."""
        if not (self.test_interval or self.test_episodes):
            return None
        return EvaluationSchedule(
            self.test_interval or math.ceil(self.budget.size / _DEFAULT_INTERVAL_COUNT),
            self.test_episodes or _DEFAULT_TEST_EPISODES,
        )

    @pydantic.model_validator(mode="after")
    def _validate_evaluation_schedule(self) -> Self:
        if self.test_interval and self.test_episodes == 0:
            raise ValueError(
                f"test_episodes=0 disables the evaluations of test_interval={self.test_interval}"
            )
        if schedule := self.evaluation_schedule:
            episode_count = (math.ceil(self.budget.size / schedule.interval) + 1) * schedule.episode_count
            if episode_count > _MAX_TEST_EPISODES:
                raise ValueError(
                    f"a lifetime would have {episode_count:,} test episodes, and the limit is "
                    f"{_MAX_TEST_EPISODES:,}. Raise test_interval, which counts {self.budget.unit}, "
                    "or lower test_episodes"
                )
        return self


class TuningConfig(Settings):
    """The random search that `tune=true` runs for each arm on validation tasks."""

    trials: Annotated[int, Field(ge=1, le=10_000)] = 24
    """The number of candidates evaluated for each arm, including its untuned settings."""
    learner: SearchSpace = Field(default_factory=dict)
    """The candidate values, by learner key."""
    method: SearchSpace = Field(default_factory=dict)
    """The candidate values, by method key."""
    only: tuple[str, ...] | None = None
    """The keys to search, such as `[learner.epsilon]`. Null means all keys that have candidate values."""
    refit: bool = True
    """Whether each trial's learner gets its own prior. If false, all use that of the untuned learner."""

    @property
    def search_space(self) -> dict[str, list[Any]]:
        """The candidate values of the searched keys, by dotted key."""
        space = flatten({"learner": self.learner, "method": self.method})
        return {key: values for key, values in space.items() if self.only is None or key in self.only}

    @pydantic.model_validator(mode="after")
    def _validate_searched_keys(self) -> Self:
        for key in set(self.only or ()) - self.search_space.keys():
            group, _, field = key.partition(".")
            if message := describe_rename(
                f"{group}.", field, self.learner if group == "learner" else self.method
            ):
                raise ValueError(f"in only, {message}")
            raise ValueError(
                f"only names {key}, which is fixed or has no values to try. Set tuning.{key}=[...]"
            )
        return self


MAX_JOBS_WITH_FIGURES = 20


class ControlCandidate(Settings):
    """A learner and a source-free method that `control=true` tunes, and may select."""

    learner: InstanceOf[Learner]
    method: InstanceOf[Method]
    tuning: TuningConfig

    @property
    def label(self) -> str:
        return f"{self.learner.name} with {self.method.name}"

    @pydantic.field_serializer("learner", "method")
    def _serialize_group(self, settings: Settings) -> Tree:
        return settings.to_record()


class ReportConfig(Settings):
    """What the report compares, and which files it writes."""

    metric: MetricName = "mean_return"
    """The metric on which arms are compared, such as `final_return`, `greedy_final_return` or `info/KEY`."""
    baseline: str | None = None
    """The arm that the others are compared with. Null means `none` with the same learner."""
    figures: bool = True
    """Whether the report has figures, which take a second or more to draw."""
    pdf: bool = True
    """Whether each figure is also written as a PDF, which takes twice as long as its PNG."""
    job_figures: bool | None = None
    """Whether each job of a sweep draws figures for its own report. Null means yes, for up to 20 jobs."""
    video: bool = False
    """Whether to write one episode of each arm's final policy as an animated GIF."""


class WandbConfig(Settings):
    """Logging to Weights & Biases."""

    mode: Literal["disabled", "offline", "online"] = "disabled"
    """The W&B mode. Data leaves the machine only with `online`."""
    project: str = "headstart"
    """The W&B project."""
    entity: str | None = None
    """The W&B team or user. Null means your default entity."""
    group: str | None = None
    """The W&B group. Null means the preset's name, or else the name of the sweep's or the run's directory."""
    tags: tuple[Annotated[str, Field(min_length=1, max_length=64)], ...] = ()
    """The tags of every W&B run."""


class ExperimentConfig(Settings):
    """The complete config of one run: one arm and its baseline, with one seed."""

    format: Literal[2] = FORMAT
    env: SerializeAsAny[Env]
    tasks: Tasks = Tasks()
    learner: SerializeAsAny[Learner]
    method: SerializeAsAny[Method]
    budget: str = "paper"
    source: SourceTraining = SourceTraining()
    eval: EvalConfig = EvalConfig()
    protocol: Literal["transfer", "sequential"] = "transfer"
    """With `sequential`, every arm fine-tunes one pretrained policy, and an advisor learns across tasks."""
    seed: Seed = 0
    """The root seed of every random stream."""
    baseline: bool = True
    """Whether to evaluate `none` on the same tasks too."""
    prior: str | None = None
    """The directory of a saved prior, or of the run that contains it, to evaluate instead of a method."""
    prior_method_class: type[Method] | None = Field(None, exclude=True)  # imported to load `prior`
    demos: str | None = None
    """The directory or id of a local Minari dataset, which replaces source training."""
    dataset: InstanceOf[Dataset] | None = Field(None, exclude=True)
    tune: bool = False
    """Whether to select each arm's hyperparameters on validation tasks, with equal numbers of trials."""
    tuning: TuningConfig = TuningConfig()
    control: bool | None = None
    """Whether to evaluate the best source-free control too, selected on validation tasks. It sets `tune`."""
    controls: tuple[ControlCandidate, ...] | None = None
    """The control's candidates, each a mapping with a `learner` and a `method`. Null means all that suit."""
    arm: Annotated[str, Field(min_length=1, max_length=500)]
    """The arm's name in tables. The default is the method's name, followed by the keys that you changed."""
    baseline_arm: Annotated[str, Field(min_length=1, max_length=500)]
    """The baseline's name in tables. The default is `none`, followed by the learner keys that you changed."""
    experiments: str | None = None
    """The name of a preset, which runs all the arms and seeds of a table or figure."""
    preset: PresetAnalysis | None = None
    out: str | None = None
    """The output directory of the run or the sweep. Null means a new directory under `outputs/`."""
    jobs: Annotated[PositiveInt, Field(le=1024)] | None = None
    """The number of parallel workers. Null means one for each available core."""
    device: Device = "cpu"
    """The device, `cpu` or `cuda`, of every torch network: the learner's, image options' and an advisor's."""
    redo: bool = False
    """Whether to recompute this arm even if `out` already contains its results."""
    report: ReportConfig = ReportConfig()
    wandb: WandbConfig = WandbConfig()

    @property
    def uses_source(self) -> bool:
        """Whether the run trains on source tasks, for its method or for its protocol's pretraining."""
        return self.method.uses_source or self.protocol != "transfer"

    def to_record(self) -> Tree:
        """Return the content of config.yaml, from which `restore_config` rebuilds this config."""
        groups = {group: getattr(self, group).to_record() for group in ("env", "learner", "method")}
        if cls := self.prior_method_class:
            groups["method"]["_target_"] = f"{cls.__module__}.{cls.__qualname__}"
        return super().to_record() | groups
