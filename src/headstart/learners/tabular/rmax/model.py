"""The optimistic model of one task: its update on a transition, and its Bellman backup.

A *plain* model knows only the rows that were tried, as in R-max. Otherwise it generalizes: transitions
follow a `DisplacementModel`, and rewards depend only on the node that is entered. It becomes plain if the
task contradicts that.
"""

import math

import numpy as np

from headstart.jit import inline_method, part
from headstart.learners.tabular.rmax.displacements import DisplacementModel
from headstart.learners.tabular.rmax.outcomes import OutcomeTable
from headstart.learners.tabular.rmax.rewards import OBSERVED, UNKNOWN, RewardModel
from headstart.priors.model import MAX_DISPLACEMENT_COUNT

_MAX_POOLED_COUNT = 64  # of a row's observations update the shared distribution
_MAX_REGULARITY_COUNT = 8  # of a row's observations are evidence about all rows
_CONTRADICTION_SURPRISE = 4.0  # nats
_MAX_SURPRISE = 10.0
_MIN_UNVISITED_PASSABILITY = 0.05  # below it, values would leak slowly into nodes that absent ones enclose


@part
class OptimisticModel:
    """A model, with the state values that are planned in it."""

    outcomes: OutcomeTable
    displacements: DisplacementModel
    rewards: RewardModel
    values: np.ndarray  # [node]
    initial_values: np.ndarray  # [node, action]: the value of an untried row. Empty means `unknown_value`
    allowed: np.ndarray  # [node, action]: false where the action mask was seen to forbid it
    entry_values: np.ndarray  # [displacement]: scratch space of `prepare_node`
    entry_probabilities: np.ndarray  # [displacement]
    gamma: float
    known_count: int
    is_plain: bool
    surprise: float = 0.0  # the cumulative-sum statistic against the prior's absolute statistics
    is_stale: bool = True  # whether a value may be too low, which only a solution of all nodes corrects

    def record_transition(
        self, node: int, action: int, successor: int, reward: float, terminated: bool
    ) -> bool:
        """Update the model, and return whether it had not yet known the row or the successor."""
        outcomes = self.outcomes
        rewards = self.rewards
        is_new = (
            outcomes.row_counts[node, action] < self.known_count or rewards.origins[successor] != OBSERVED
        )
        count, prior_count = outcomes.count_successor(node, action, successor)
        entry = outcomes.ensure_entry(node, action, successor, terminated)
        prior_row_count = outcomes.prior_row_counts[node, action]
        if prior_row_count > 0:
            prior_likelihood = (count + prior_count + 0.01) / (outcomes.get_row_weight(node, action) + 1)
            likelihood = (count + 0.25) / (outcomes.row_counts[node, action] + 1)
            self.add_surprise(outcomes.prior_weight * math.log(likelihood / prior_likelihood))
        if self.is_plain:
            is_contradiction = outcomes.prior_counts[entry] == 0 or outcomes.rewards[entry] != reward
            if rewards.uses_prior_rewards and prior_count > 0 and is_contradiction:
                self.drop_prior_rewards()
        elif rewards.is_consistent(successor, reward, terminated):
            self.record_displacement(node, action, successor, count)
        elif rewards.origins[successor] == OBSERVED:
            self.make_plain()
        else:
            self.drop_prior_rewards()
        outcomes.add_observation(node, action, entry, reward)
        rewards.record_arrival(successor, reward, terminated)
        self.is_stale |= rewards.update_values(not self.is_plain)
        return is_new

    def record_displacement(self, node: int, action: int, successor: int, successor_count: float) -> None:
        displacements = self.displacements
        row_count = self.outcomes.row_counts[node, action]
        is_contradiction = displacements.mark_visited(node)
        is_contradiction |= displacements.mark_visited(successor)
        displacement = displacements.find_displacement(node, successor)
        if displacement < 0:
            if displacements.displacement_count == MAX_DISPLACEMENT_COUNT:
                self.make_plain()
                return
            displacement = displacements.add_displacement(node, successor)
        if row_count >= _MAX_POOLED_COUNT and displacement > 0:
            return
        if displacements.move_counts[action] >= displacements.min_move_count:
            own_likelihood = (successor_count + 1 / max(displacements.displacement_count, 2)) / (
                row_count + 1
            )
            evidence = math.log(displacements.compute_likelihood(node, action, displacement) / own_likelihood)
            displacements.row_evidence[node, action] += evidence
            if row_count < _MAX_REGULARITY_COUNT:
                self.is_stale |= displacements.add_regularity_evidence(evidence)
        displacements.tried_counts[action] += row_count == 0
        if displacement > 0:
            self.is_stale |= displacements.probabilities[action, displacement] == 0
            displacements.counts[action, displacement] += 1
        elif row_count < _MAX_POOLED_COUNT:
            is_contradiction |= displacements.record_stay(node, action)
        displacements.update_probabilities(action)
        if is_contradiction:
            self.add_surprise(_CONTRADICTION_SURPRISE)

    def add_surprise(self, surprise: float) -> None:
        """Add evidence against the prior's absolute statistics, and drop them once it suffices."""
        self.surprise = max(self.surprise + surprise, 0.0)
        if self.surprise > _MAX_SURPRISE:
            self.surprise = 0.0
            self.outcomes.prior_weight = 0.0
            self.displacements.drop_prior_evidence()
            self.drop_prior_rewards()

    def drop_prior_rewards(self) -> None:
        self.rewards.drop_prior_rewards()
        if self.is_plain:
            self.outcomes.prior_weight = 0.0
        self.is_stale = True

    def make_plain(self) -> None:
        """Stop generalizing. A plain model needs each entry's reward, so pseudo-counts without one go."""
        self.is_plain = True
        if not self.rewards.uses_prior_rewards:
            self.outcomes.prior_weight = 0.0
        self.is_stale = True

    @inline_method
    def is_expanded(self, node: int) -> bool:
        """Return whether the value of entering `node` depends on `values[node]`."""
        rewards = self.rewards
        if self.is_plain:
            return True
        if rewards.origins[node] == UNKNOWN:
            return rewards.unknown_value < rewards.max_goal_value
        return not rewards.terminal[node]

    @inline_method
    def compute_entry_value(self, node: int) -> float:
        """Return the reward for entering `node` plus the discounted value after it."""
        rewards = self.rewards
        if rewards.origins[node] == UNKNOWN:
            return max(rewards.unknown_value, rewards.step_reward + self.gamma * self.values[node])
        return rewards.rewards[node] + (0.0 if rewards.terminal[node] else self.gamma * self.values[node])

    @inline_method
    def prepare_node(self, node: int) -> None:
        """Compute the probability and the weighted value of leaving `node` by each displacement."""
        displacements = self.displacements
        for displacement in range(1, 0 if self.is_plain else displacements.displacement_count):
            target = displacements.targets[displacement, node]
            probability = displacements.passability[target]
            is_negligible = probability < _MIN_UNVISITED_PASSABILITY and displacements.evidence[node] < np.inf
            if target == node or is_negligible:
                probability = 0.0
            self.entry_probabilities[displacement] = probability
            self.entry_values[displacement] = probability * self.compute_entry_value(target)

    @inline_method
    def get_stay_reward(self, node: int) -> float:
        rewards = self.rewards
        return rewards.step_reward if rewards.origins[node] == UNKNOWN else rewards.rewards[node]

    @inline_method
    def uses_shared_distribution(self, node: int, action: int) -> bool:
        outcomes = self.outcomes
        return (
            not self.is_plain
            and self.displacements.is_row_regular(node, action)
            and self.displacements.is_action_known(action)
            and outcomes.prior_weight * outcomes.prior_row_counts[node, action] == 0
        )

    def find_best_displacement(self, node: int) -> int:
        """Return the displacement that is best to repeat until it leaves `node`, after `prepare_node`."""
        stay_reward = self.get_stay_reward(node)
        best_displacement = 0
        best_value = -np.inf
        for displacement in range(self.displacements.displacement_count):
            stay_probability = 1 - self.entry_probabilities[displacement]
            value = self.entry_values[displacement] + stay_probability * stay_reward
            value /= 1 - self.gamma * stay_probability
            if value > best_value:
                best_displacement = displacement
                best_value = value
        return best_displacement

    @inline_method
    def evaluate_action(self, node: int, action: int) -> tuple[float, float]:
        """Return (c, p) such that Q(node, action) = c + gamma p V(node), after `prepare_node`."""
        if not self.uses_shared_distribution(node, action):
            return self.evaluate_row(node, action)
        value = 0.0
        stay_probability = 1.0
        for displacement in range(1, self.displacements.displacement_count):
            probability = self.displacements.probabilities[action, displacement]
            value += probability * self.entry_values[displacement]
            stay_probability -= probability * self.entry_probabilities[displacement]
        return value + stay_probability * self.get_stay_reward(node), stay_probability

    @inline_method
    def evaluate_row(self, node: int, action: int) -> tuple[float, float]:
        """Do `evaluate_action` with the row's own counts. Those that `known_count` lacks are optimistic."""
        outcomes = self.outcomes
        value = 0.0
        stay_weight = 0.0
        total_weight = 0.0
        entry = outcomes.first_entries[node, action]
        while entry:
            weight = outcomes.get_entry_weight(entry)
            successor = outcomes.successors[entry]
            total_weight += weight
            if self.is_plain and outcomes.terminal[entry]:
                value += weight * outcomes.rewards[entry]
            elif successor == node:
                value += weight * (outcomes.rewards[entry] if self.is_plain else self.get_stay_reward(node))
                stay_weight += weight
            elif self.is_plain:
                value += weight * (outcomes.rewards[entry] + self.gamma * self.values[successor])
            else:
                value += weight * self.compute_entry_value(successor)
            entry = outcomes.next_entries[entry]
        missing_weight = self.known_count - total_weight
        if missing_weight <= 0:
            return value / total_weight, stay_weight / total_weight
        if self.is_plain:
            has_table = len(self.initial_values) > 0
            unknown_value = self.initial_values[node, action] if has_table else self.rewards.unknown_value
            value += missing_weight * unknown_value
        elif self.displacements.is_action_known(action):
            displacement = self.find_best_displacement(node)
            missing_stay_weight = missing_weight * (1 - self.entry_probabilities[displacement])
            value += missing_weight * self.entry_values[displacement]
            value += missing_stay_weight * self.get_stay_reward(node)
            stay_weight += missing_stay_weight
        else:
            value += missing_weight * max(self.rewards.unknown_value, self.rewards.max_goal_value)
        return value / self.known_count, stay_weight / self.known_count

    def update_value(self, node: int) -> tuple[int, float]:
        """Update `values[node]`. Return the first greedy action, and the change as a number of steps' cost.

        A transition to `node` itself is solved in closed form.
        """
        self.prepare_node(node)
        baseline_value = self.rewards.baseline_value
        best_action = 0
        best_value = -np.inf
        for action in range(self.allowed.shape[1]):
            if self.allowed[node, action]:
                value, stay_probability = self.evaluate_action(node, action)
                value /= 1 - self.gamma * stay_probability
                if value - best_value > 1e-12 * abs(value):
                    best_action = action
                    best_value = value
        change = abs(best_value - self.values[node])
        self.values[node] = best_value
        step_cost = (1 - self.gamma) * abs(best_value - baseline_value) + 1e-10 * (1 + abs(baseline_value))
        return best_action, change / step_cost

    def sample_successor(self, node: int, action: int, rng: np.random.Generator) -> int:
        """Return another node that the action leads to, or -1 for an outcome whose value is a constant.

        Call it directly after `update_value(node)`.
        """
        displacements = self.displacements
        outcomes = self.outcomes
        successor = -1
        total_weight = 0.0  # of a weighted reservoir sample
        if self.uses_shared_distribution(node, action):
            for displacement in range(1, displacements.displacement_count):
                weight = displacements.probabilities[action, displacement]
                weight *= self.entry_probabilities[displacement]
                total_weight += weight
                if weight > 0 and (weight == total_weight or rng.random() * total_weight < weight):
                    successor = displacements.targets[displacement, node]
        else:
            total_weight = max(self.known_count - outcomes.get_row_weight(node, action), 0.0)
            if total_weight > 0 and not self.is_plain and displacements.is_action_known(action):
                successor = displacements.targets[self.find_best_displacement(node), node]
            entry = outcomes.first_entries[node, action]
            while entry:
                is_terminal = self.is_plain and outcomes.terminal[entry]
                weight = outcomes.get_entry_weight(entry) * (
                    is_terminal or outcomes.successors[entry] != node
                )
                total_weight += weight
                if weight > 0 and (weight == total_weight or rng.random() * total_weight < weight):
                    successor = -1 if is_terminal else outcomes.successors[entry]
                entry = outcomes.next_entries[entry]
        return successor if successor >= 0 and self.is_expanded(successor) else -1
