"""Tasks, and the distributions that source, validation and held-out tasks are sampled from."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.seeding import make_rng
from headstart.base.settings import Seed, Settings
from headstart.envs.base import Env, Params, TaskRecord
from headstart.envs.behavior import TaskBehavior
from headstart.envs.distributions import Variation, sample_variation
from headstart.envs.sampling import TaskSampler, sample_solvable_params

TaskCount = Annotated[int, Field(ge=1, le=10_000)]
SPLITS = ("source", "validation", "heldout")


@dataclass(frozen=True)
class Task:
    """One sampled member of a task family."""

    split: str
    """The split that contains the task: "source", "validation" or "heldout"."""
    index: int
    """The index of the task within its split."""
    params: Params
    """The values that were sampled for the task's varying settings."""
    env: Env
    """The environment's settings, with `params` applied."""
    set_name: str = ""
    """The name of the task's held-out set, if the sets are named."""

    def __str__(self) -> str:
        params = ", ".join(f"{key}={value}" for key, value in self.params.items())
        return f"{self.split} task {self.index}" + (f" ({params})" if params else "")

    @cached_property
    def content_digest(self) -> str:
        """The digest of the task's parameters and input files."""
        return hash_tree([self.params, self.env.describe_inputs()])

    @cached_property
    def identity(self) -> str:
        """The digest of the task's parameters, input files, other settings and code."""
        return hash_tree([self.env.get_identity(), self.content_digest])

    @cached_property
    def behavior(self) -> TaskBehavior:
        """The digests that recognize the same task under other parameters."""
        return TaskBehavior(self.uncounted.env)

    @cached_property
    def uncounted(self) -> Task:
        """The task without the step counter that a method's tasks have. A lifetime counts its own steps."""
        env = getattr(self.env, "uncounted", None)
        return self if env is None else dataclasses.replace(self, env=env)

    def to_record(self) -> dict[str, Any]:
        """Return the task's entry in tasks.json."""
        set_entry = {"set": self.set_name} if self.set_name else {}
        return {"split": self.split, "task": self.index, **set_entry, "params": self.params}

    def describe_origin(self) -> TaskRecord:
        """Return the task's entry in the provenance of a prior or a dataset."""
        return {
            "env": self.env.name,
            "params": self.params,
            "settings": self.behavior.settings_digest,
            "behavior": self.behavior.digest,
            **self.env.describe_layout(),
        }


class _TaskSpec(NamedTuple):
    set_name: str
    variation: Variation
    distribution_index: int
    """The task's index among those of one distribution. Validation tasks follow the source tasks."""


class Tasks(Settings):
    """A task distribution: the number of tasks in each split, and how their settings vary.

    The environment samples the varying settings that have no distribution here, such as a maze's goal.
    """

    name: str = "random"
    """The name of the task distribution in configs and reports."""
    n_source: TaskCount = 6
    """The number of source tasks, which a method learns its prior from."""
    n_heldout: TaskCount = 20
    """The number of tasks in each held-out set, on which the arms are evaluated."""
    n_validation: TaskCount = 10
    """The number of validation tasks, which are sampled from the source distribution for tuning."""
    seed: Seed | None = None
    """The seed that tasks are sampled with. Null means the run's `seed`."""
    vary: Variation = Field(default_factory=dict)
    """The distribution of each varying environment setting, in every split."""
    source: Variation = Field(default_factory=dict)
    """Distributions that override `vary` for source and validation tasks."""
    heldout: dict[str, Variation] = Field(default_factory=dict)
    """Named held-out sets, each with distributions that override `vary`. Empty means one set with none."""

    def sample_tasks(
        self, env: Env, seed: int, with_validation: bool = False, trained_on: Sequence[TaskRecord] = ()
    ) -> dict[str, list[Task]]:
        """Return the tasks of each split.

        Held-out tasks are sampled first, so the other splits never change them. They exclude `trained_on`,
        the source tasks of a loaded prior or dataset.
        """
        seed = seed if self.seed is None else self.seed
        specs_by_split = self._list_specs(with_validation)
        task_counts = {split: len(specs) for split, specs in specs_by_split.items()}
        assigned_params = env.assign_params(task_counts, make_rng(seed, "deal"), trained_on)
        sampler = TaskSampler(env, trained_on)
        tasks: dict[str, list[Task]] = {split: [] for split in specs_by_split}
        for split, specs in specs_by_split.items():
            for index, spec in enumerate(specs):
                rng = make_rng(seed, "task", split, index)
                candidate_params = sample_solvable_params(
                    env, assigned_params[split][index], spec.variation, spec.distribution_index, rng
                )
                params, behavior = sampler.select_task(candidate_params, split)
                task = Task(split, index, params, behavior.env, spec.set_name)
                vars(task)["behavior"] = behavior  # which may have cached its probes
                tasks[split].append(task)
        return tasks

    def _list_specs(self, with_validation: bool) -> dict[str, list[_TaskSpec]]:
        """Return one entry for each task of each split, in the order of sampling."""
        heldout_specs = [
            _TaskSpec(set_name, self.vary | overrides, index)
            for set_name, overrides in (self.heldout or {"": {}}).items()
            for index in range(self.n_heldout)
        ]
        training_count = self.n_source + (self.n_validation if with_validation else 0)
        training_specs = [_TaskSpec("", self.vary | self.source, index) for index in range(training_count)]
        return {
            "heldout": heldout_specs,
            "source": training_specs[: self.n_source],
            "validation": training_specs[self.n_source :],
        }


def sample_task_env(env: Env, seed: int) -> Env:
    """Return the settings of one solvable task of the family `env`, outside any split."""
    rng = make_rng(seed, "task")
    (assigned_params,) = env.assign_params({"heldout": 1, "source": 0, "validation": 0}, rng, ())["heldout"]
    candidate_params = sample_solvable_params(env, assigned_params, {}, 0, rng)
    return TaskSampler(env, ()).select_task(candidate_params, "heldout").behavior.env


def sample_example_env(env: Env, tasks: Tasks | Mapping[str, Any] | None = None) -> Env:
    """Return settings of the family `env` that suffice for `get_spaces` and `get_default_learner`.

    Unlike `sample_task_env`, this does not run the repeatability probes of a Gymnasium environment. If
    that cannot run without the arguments that `tasks` vary, it gets those of a source task.
    """
    if env.spaces_need_params:
        return sample_task_env(env, 0)
    if tasks is None:
        return env
    try:
        env.get_spaces()
    except InputError:
        tasks = Tasks.parse(tasks, "tasks")
        return env.with_params(sample_variation(tasks.vary | tasks.source, 0, make_rng("example")))
    return env


def load_tasks(env: Env, records: Iterable[Mapping[str, Any]]) -> dict[str, list[Task]]:
    """Return the tasks of each split, from the entries of tasks.json."""
    tasks: dict[str, list[Task]] = {split: [] for split in SPLITS}
    for record in records:
        params = record["params"]
        task = Task(record["split"], record["task"], params, env.with_params(params), record.get("set", ""))
        tasks[task.split].append(task)
    return tasks


def identify_tasks(env: Env, records: Sequence[TaskRecord]) -> list[TaskRecord]:
    """Return the `records` of a format 1 run, with digests added to those that are tasks of `env`."""
    settings = env.model_dump(mode="json", exclude={"max_steps"})
    identified_records = []
    for record in records:
        stored_settings = record.get("env_settings", {})
        is_same_family = stored_settings and all(
            settings.get(key, value) == value for key, value in stored_settings.items()
        )
        references_code = any(key == "id" or key.endswith(".name") for key in record["params"])
        if is_same_family and not references_code:
            record = Task("source", 0, record["params"], env.with_params(record["params"])).describe_origin()
        identified_records.append(record)
    return identified_records
