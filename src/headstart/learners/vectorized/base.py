"""The interface between the vectorized loop and its agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol

import numpy as np

from headstart.priors.prior import Parameters
from headstart.spaces import Spaces
from headstart.step import Step


@dataclass
class StepBatch:
    """One primitive step of each copy of a task. A field means the same as in `Step`, with a row per copy.

    The loop reuses one instance and writes its arrays in place, so copy whatever must outlast a call.
    A copy whose episode ends is reset before the next step. The reset is not a step.
    """

    features: np.ndarray
    """[copy, feature], in the dtype of `Spaces.low`, so images are uint8."""
    next_features: np.ndarray
    """[copy, feature]. At the end of an episode, this is its final observation."""
    state: np.ndarray
    next_state: np.ndarray
    action_mask: np.ndarray
    """[copy, choice]: whether a choice can start in `features`. Valid in the rows that start a choice."""
    next_action_mask: np.ndarray
    """[copy, choice]: whether a choice can start in `next_features`. Valid during `learn`."""
    choice: np.ndarray
    action: np.ndarray
    control: np.ndarray
    """[copy, action_dim], in the units of the task."""
    reward: np.ndarray
    """The learning reward."""
    terminated: np.ndarray
    truncated: np.ndarray
    completed: np.ndarray
    episode: np.ndarray
    """The index of each copy's episode. Episodes are numbered in the order in which they start."""
    time: np.ndarray
    """The steps in the episode: 0 in `choose` at its start, and 1 in the following `learn`."""
    elapsed: np.ndarray
    """The steps under the choice: 0 in `choose` at its start, and 1 in the following `learn`."""
    explored: np.ndarray
    probability: np.ndarray
    explorer_rate: np.ndarray
    explorer_density: np.ndarray
    is_active: np.ndarray
    """Whether the copy takes this step. A copy that the budget stops stays inactive, with stale rows."""
    learning: bool = True
    """False if the greedy policy is being evaluated."""
    progress: float = 0.0
    """The fraction of the lifetime's budget that is spent."""
    progress_per_step: float = 0.0
    """The increase of `progress` in each step of a copy. It is negligible under an episode budget."""
    repertoires: Sequence[Any] = field(default=(), metadata={"transient": True})
    """Each copy's action set, for queries about `get_step(index)`."""
    infos: list[Mapping[str, Any]] = field(default_factory=list, metadata={"transient": True})
    """Each copy's `Step.info`."""

    @classmethod
    def create_empty(cls, spaces: Spaces, env_count: int, choice_count: int) -> StepBatch:
        """Return a batch of `env_count` active copies, in which all `choice_count` choices are available."""
        step = Step.create_empty(spaces)
        values = {name: getattr(step, name) for name in _STEP_FIELD_NAMES}
        mask = np.ones(choice_count, bool)
        values |= {"action_mask": mask, "next_action_mask": mask, "is_active": True}
        columns: dict[str, Any] = {name: np.array([value] * env_count) for name, value in values.items()}
        return cls(**columns, infos=[{}] * env_count)

    @property
    def env_count(self) -> int:
        """The number of copies."""
        return len(self.choice)

    @property
    def starts_choice(self) -> np.ndarray:
        """During `choose`: whether each copy needs a choice, from the agent or from the explorer."""
        return self.is_active & (self.elapsed == 0)

    @property
    def ends_episode(self) -> np.ndarray:
        """During `learn`: whether each copy's episode terminated or was truncated."""
        return self.terminated | self.truncated

    @property
    def ends_choice(self) -> np.ndarray:
        """During `learn`: whether each copy's choice completed, or its episode ended."""
        return self.completed | self.terminated | self.truncated

    def get_step(self, index: int) -> Step:
        """Return the row `index` as a `Step`, whose arrays are views of this batch."""
        rows = {name: getattr(self, name)[index] for name in _STEP_FIELD_NAMES}
        values = {name: row if row.ndim else row.item() for name, row in rows.items()}
        step = Step(**values, learning=self.learning)
        self.share_context(index, step)
        return step

    def share_context(self, index: int, step: Step) -> None:
        """Give `step` the `info` of the copy `index`, and the lifetime's `progress`."""
        step.info = self.infos[index]
        step.progress_per_step = self.progress_per_step
        step.episode_start_progress = self.progress - step.time * self.progress_per_step


_STEP_FIELD_NAMES = tuple(
    member.name
    for member in fields(StepBatch)
    if member.name in Step.__annotations__.keys() - {"learning", "progress_per_step"}
)


class VectorAgent(Protocol):
    """The state of a learner that acts in several copies of one task.

    An agent that queries every option in every state, as intra-option learning does, should have the
    attribute `reads_all_options = True`, so that the loop evaluates their networks in batches.
    """

    epsilon: float
    """The probability that the explorer makes a choice instead of the agent."""

    def choose(self, batch: StepBatch, is_choosing: np.ndarray, rng: np.random.Generator) -> None:
        """Write `batch.choice`, `control` and `probability` in the rows where `is_choosing` is true.

        The loop calls this once before each step in which a copy starts a choice. The explorer has already
        made the choices of the rows in `batch.starts_choice & ~is_choosing`, which may be all of them.
        Unless `batch.learning`, the choices are greedy.
        """

    def learn(self, batch: StepBatch, rng: np.random.Generator) -> None:
        """Update on one primitive step of the active copies, also inside skills and for the explorer."""

    def parameters(self) -> Parameters:
        """Return the learned arrays by name, in the format of a prior's initial parameters."""

    def get_diagnostics(self) -> dict[str, float]:
        """Return the statistics of the latest updates, such as losses, by name."""

    def state_dict(self) -> dict[str, Any]:
        """Return all that the rest of the lifetime depends on, as arrays and plain data, between steps."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the `state` from `state_dict`."""
