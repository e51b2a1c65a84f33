"""R-max (Brafman and Tennenholtz, 2002), which a `PooledModel` turns into a planner that generalizes."""

import math
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat, Probability
from headstart.jit import part
from headstart.learners.base import Learner
from headstart.learners.tabular.rmax import planner
from headstart.learners.tabular.rmax.displacements import DisplacementModel
from headstart.learners.tabular.rmax.model import OptimisticModel
from headstart.learners.tabular.rmax.outcomes import OutcomeTable
from headstart.learners.tabular.rmax.rewards import OBSERVED, RewardModel, compute_goal_value
from headstart.priors.base import Explorer, InitialParameters, Repertoire, RewardTransform
from headstart.priors.model import MAX_DISPLACEMENT_COUNT, ROW_EXCEPTION_EVIDENCE, Lattice, PooledModel
from headstart.priors.prior import Parameters, Prior
from headstart.priors.skills.options import find_rows
from headstart.spaces import Spaces
from headstart.step import Step

MAX_ROW_COUNT = 2**26  # nodes times actions
_STOCHASTIC_KNOWN_COUNT = 4
_FIRST_SOLUTION_STEP = 512


@part
class RMaxAgent:
    """An agent that acts greedily in an optimistic model."""

    planner: planner.Planner
    nodes: np.ndarray  # [state]; it is read only for the states that the agent is in
    epsilon: float
    has_action_mask: bool
    has_model_prior: bool

    def record_mask(self, state: int, features: np.ndarray, repertoire: Repertoire) -> None:
        allowed = self.planner.model.allowed
        for action in range(allowed.shape[1]):
            is_available = repertoire.is_available(action, state, features)
            self.planner.version += is_available != allowed[self.nodes[state], action]
            allowed[self.nodes[state], action] = is_available

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        if self.has_action_mask:
            self.record_mask(step.state, step.features, repertoire)
        return planner.select_action(self.planner, self.nodes[step.state], rng)

    def learn(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> None:
        if self.has_action_mask and not step.ends_episode:
            self.record_mask(step.next_state, step.next_features, repertoire)
        node = self.nodes[step.state]
        successor = self.nodes[step.next_state]
        planner.record_step(
            self.planner, node, step.action, successor, float(step.reward), step.terminated, step.truncated
        )

    def parameters(self) -> Parameters:
        """Return the action values and, with a model as the prior, the input of `PooledModel.add_task`."""
        model = self.planner.model
        planner_copy = replace(self.planner, model=replace(model, values=model.values.copy()))
        parameters = {"values": planner.compute_action_values(planner_copy, self.nodes)}
        return parameters | _export_statistics(model) if self.has_model_prior else parameters


def _export_statistics(model: OptimisticModel) -> Parameters:
    """Return what the agent observed on its own task, without the prior's pseudo-counts."""
    displacements = model.displacements
    rewards = model.rewards
    goals = [
        node
        for node in np.flatnonzero((rewards.origins == OBSERVED) & (rewards.terminal | (rewards.rewards > 0)))
        if compute_goal_value(rewards.rewards[node], rewards.terminal[node], rewards.step_reward, model.gamma)
        > -np.inf
    ]
    outcomes = model.outcomes.export_counts()
    return {f"outcome_{name}": column for name, column in outcomes._asdict().items()} | {
        "shape": displacements.shape,
        "vectors": displacements.vectors[: displacements.displacement_count],
        "vector_counts": np.ascontiguousarray(displacements.counts[:, : displacements.displacement_count]),
        "tried_counts": displacements.tried_counts,
        "regularity": np.array([displacements.regularity]),
        "is_plain": np.array([model.is_plain]),
        "presence_evidence": displacements.evidence,
        "exception_rows": np.flatnonzero(displacements.row_evidence <= ROW_EXCEPTION_EVIDENCE),
        "step_reward": np.array([rewards.step_reward] if rewards.has_step_reward else []),
        "goal_rewards": rewards.rewards[goals],
        "goal_terminal": rewards.terminal[goals],
    }


class RMax(Learner):
    """R-max: it learns a tabular model, values what is unknown optimistically, and plans in that model."""

    name: str = "rmax"
    gamma: Annotated[float, Field(gt=0, lt=1)] = 0.999
    """The discount factor per primitive step."""
    known_count: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The tries after which an action in a state is known. Null means 1 on a deterministic task, else 4."""
    optimism: NonNegativeFloat = 1.0
    """The value of the unknown, once a goal is found: 0 is that of endless steps, and 1 the best goal's."""
    max_reward: float | None = None
    """An upper bound on one step's reward. If set, it replaces `optimism`, as in the original algorithm."""
    epsilon: Probability = 0.0
    """The probability that the explorer makes a choice instead of the planner."""

    consumes: ClassVar = (Explorer, InitialParameters, RewardTransform, PooledModel)
    uses_features: ClassVar[bool] = False
    has_action_values: ClassVar[bool] = True
    default_method: ClassVar[str] = "model"  # it has no use for the macros of the usual default

    def check(self, spaces: Spaces) -> None:
        if not spaces.states or not spaces.actions.discrete:
            raise InputError(
                "learner=rmax needs discrete states and actions, which this environment does not have. "
                "Omit learner to use the environment's default."
            )
        if spaces.states * spaces.actions.primitive_count > MAX_ROW_COUNT:
            raise InputError(
                f"learner=rmax is limited to {MAX_ROW_COUNT:,} pairs of a state and an action, and this task "
                f"has {spaces.states * spaces.actions.primitive_count:,}. Use a smaller task."
            )

    def compute_action_values(
        self, spaces: Spaces, parameters: Parameters, features: np.ndarray
    ) -> np.ndarray:
        assert spaces.state_features is not None
        if features is spaces.state_features:
            return parameters["values"]
        return parameters["values"][find_rows(spaces.state_features, features)]

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> RMaxAgent:
        pooled_model = prior.components.get(PooledModel.role)
        if "vectors" in prior.parameters:  # an agent's final parameters, whose values include its model
            pooled_model = None
        if isinstance(pooled_model, PooledModel):
            if prior.parameters:
                raise InputError("learner=rmax takes either a model or initial values. Leave one method out.")
            lattice = Lattice.from_spaces(spaces)
            model = self._build_model(spaces, lattice, pooled_model.restrict_to_lattice(lattice.shape), {})
        else:
            lattice = Lattice.from_indices(spaces.states)
            model = self._build_model(spaces, lattice, PooledModel(plain_count=1), prior.parameters)
        task_planner = planner.Planner(
            model=model,
            versions=np.zeros(len(model.values), np.int64),
            path=np.zeros(planner.MAX_TRIAL_LENGTH, np.int64),
            next_solution_step=0 if spaces.deterministic else _FIRST_SOLUTION_STEP,
        )
        has_model_prior = pooled_model is not None
        return RMaxAgent(task_planner, lattice.nodes, self.epsilon, spaces.has_action_mask, has_model_prior)

    def _build_model(
        self, spaces: Spaces, lattice: Lattice, pooled_model: PooledModel, parameters: Parameters
    ) -> OptimisticModel:
        node_count = math.prod(lattice.shape)
        action_count = spaces.actions.primitive_count
        known_count = self.known_count or (1 if spaces.deterministic else _STOCHASTIC_KNOWN_COUNT)
        max_value = (
            -np.inf if self.max_reward is None else max(self.max_reward, self.max_reward / (1 - self.gamma))
        )
        rewards = RewardModel(
            rewards=np.zeros(node_count),
            terminal=np.zeros(node_count, bool),
            origins=np.zeros(node_count, np.int8),
            gamma=self.gamma,
            optimism=self.optimism,
            max_value=max_value,
        )
        rewards.load_prior(pooled_model)
        rewards.update_values(not pooled_model.is_plain)
        prior_counts = pooled_model.get_pseudo_counts(4 * known_count)
        return OptimisticModel(
            outcomes=OutcomeTable.create(node_count, spaces.states, action_count, prior_counts),
            displacements=DisplacementModel.create(lattice.shape, action_count, pooled_model, known_count),
            rewards=rewards,
            values=np.zeros(node_count),
            initial_values=_read_initial_values(parameters, spaces),
            allowed=np.ones((node_count, action_count), bool),
            entry_values=np.zeros(MAX_DISPLACEMENT_COUNT),
            entry_probabilities=np.zeros(MAX_DISPLACEMENT_COUNT),
            gamma=self.gamma,
            known_count=known_count,
            is_plain=pooled_model.is_plain,
        )


def _read_initial_values(parameters: Parameters, spaces: Spaces) -> np.ndarray:
    """Return the table in `parameters`, or an empty one if there are none."""
    shape = (spaces.states, spaces.actions.primitive_count)
    if not parameters:
        return np.zeros((0, shape[1]))
    if parameters.get("values", np.empty(0)).shape != shape:
        raise InputError(
            f"The prior's initial parameters are not a table for these {spaces.states:,} states. "
            "Use the environment and the learner that the prior was trained with."
        )
    return np.array(parameters["values"], float, order="C")
