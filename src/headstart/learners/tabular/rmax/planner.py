"""Incremental planning, by real-time dynamic programming (Barto, Bradtke and Singh, 1995).

Experience mostly lowers optimistic values, so it suffices to update the nodes that the greedy policy can
reach. Value iteration over all nodes runs when a value may be too low, or when it is the cheaper one.
"""

import numpy as np

from headstart.jit import kernel, part
from headstart.learners.tabular.rmax.model import OptimisticModel
from headstart.learners.tabular.rmax.rewards import UNKNOWN

_TRIAL_TOLERANCE = 0.1  # of one step's cost
_SWEEP_TOLERANCE = 0.02
_MAX_SWEEP_COUNT = 2000
_MAX_IDLE_EPISODES = 3
MAX_TRIAL_LENGTH = 2**14


@part
class Planner:
    """A model, and the record of which of its values are up to date."""

    model: OptimisticModel
    versions: np.ndarray  # [node]: the `version` at which the greedy path from it was last found consistent
    path: np.ndarray  # the nodes of the current trial
    next_solution_step: int  # the estimates of a stochastic task can rise, so it is solved periodically
    version: int = 1
    solution_cost: int = 0  # the backups of the last value iteration
    step_count: int = 0
    idle_episode_count: int = 0  # consecutive truncated episodes that added nothing to the model
    is_episode_idle: bool = True

    def solve_values(self) -> None:
        """Run Gauss-Seidel value iteration from the value of endless steps, in alternating directions."""
        model = self.model
        node_count = len(model.values)
        for node in range(node_count):
            model.values[node] = model.rewards.baseline_value
        self.solution_cost = node_count
        for sweep in range(_MAX_SWEEP_COUNT):
            max_change = 0.0
            for index in range(node_count):
                node = node_count - 1 - index if sweep % 2 else index
                if model.is_expanded(node):
                    max_change = max(max_change, model.update_value(node)[1])
                    self.solution_cost += 1
            if max_change < _SWEEP_TOLERANCE:
                break
        model.is_stale = False
        self.version += 1

    def run_trial(self, start: int, rng: np.random.Generator) -> int:
        """Back up the nodes of one simulated greedy path, and return their number, or 0 if none changed."""
        model = self.model
        initial_version = self.version
        node = start
        length = 0
        while node >= 0 and self.versions[node] != self.version and length < len(self.path):
            action, change = model.update_value(node)
            self.version += change > _TRIAL_TOLERANCE and (length > 0 or model.is_expanded(node))
            self.versions[node] = self.version
            self.path[length] = node
            length += 1
            node = model.sample_successor(node, action, rng)
        if self.version == initial_version:
            return 0
        for index in range(length - 1, -1, -1):
            model.update_value(self.path[index])
        self.version += 1
        return length

    def finish_episode(self, terminated: bool) -> None:
        """React to episodes that end at the time limit and add nothing to the model.

        What is still unknown is then out of reach. If no goal is known, a generalization has hidden it.
        """
        model = self.model
        self.idle_episode_count += self.is_episode_idle and not terminated
        self.is_episode_idle = True
        if self.idle_episode_count >= _MAX_IDLE_EPISODES:
            if model.rewards.best_value > -np.inf:
                model.rewards.is_exploring = False
            elif not model.is_plain:
                model.make_plain()
            model.is_stale |= model.rewards.update_values(not model.is_plain)


@kernel
def select_action(planner: Planner, node: int, rng: np.random.Generator) -> int:
    """Return the greedy action in `node`, after updating the values that it depends on."""
    model = planner.model
    backup_count = 0
    while model.is_stale or planner.versions[node] != planner.version:
        if model.is_stale:
            planner.solve_values()
            break
        backup_count += 2 * planner.run_trial(node, rng)
        model.is_stale = backup_count > planner.solution_cost
    return model.update_value(node)[0]


@kernel
def record_step(
    planner: Planner, node: int, action: int, successor: int, reward: float, terminated: bool, truncated: bool
) -> None:
    """Add a transition to the model, and mark the values that it may have changed as out of date."""
    model = planner.model
    was_unknown = model.rewards.origins[successor] == UNKNOWN
    is_new = model.record_transition(node, action, successor, reward, terminated)
    count = model.outcomes.row_counts[node, action]
    if is_new or count & (count - 1) == 0 or successor == node:
        change = 0.0
        if not terminated:
            change = model.update_value(successor)[1]
        change = max(change, model.update_value(node)[1])
        planner.version += was_unknown or change > _TRIAL_TOLERANCE
    if is_new:
        planner.is_episode_idle = False
        planner.idle_episode_count = 0
        model.rewards.is_exploring = True
    if terminated or truncated:
        planner.finish_episode(terminated)
    planner.step_count += 1
    if planner.step_count == planner.next_solution_step:
        planner.next_solution_step *= 2
        model.is_stale = True


@kernel
def compute_action_values(planner: Planner, nodes: np.ndarray) -> np.ndarray:
    """Return Q[index, action] for `nodes`, after solving the model."""
    model = planner.model
    planner.solve_values()
    action_values = np.empty((len(nodes), model.allowed.shape[1]))
    for index, node in enumerate(nodes):
        model.update_value(node)
        for action in range(action_values.shape[1]):
            value, stay_probability = model.evaluate_action(node, action)
            action_values[index, action] = value + model.gamma * stay_probability * model.values[node]
    return action_values
