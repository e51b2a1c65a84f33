"""The updates of macros' tabular action values after one primitive step.

A macro m that ran for k steps from state s has the SMDP target

    r_1 + gamma r_2 + ... + gamma^(k-1) r_k + gamma^k next_value.

`values` is Q[state, column]. `next_value` is max_c Q(s', c) in the state that the step reached. It is 0
after termination, and is unaffected by truncation.
"""

from itertools import groupby
from typing import Literal

import numpy as np

from headstart.jit import jitable, part
from headstart.priors.skills.macros import Macro, MacroActionSet
from headstart.step import Step

MacroRule = Literal["executed", "windows", "suffixes", "matches"]


@jitable
def apply_td_update(values: np.ndarray, state: int, column: int, target: float, step_size: float) -> None:
    """Move `values[state, column]` by the fraction `step_size` of its distance to `target`."""
    index = (np.uint64(state), np.uint64(column))  # unsigned, to skip Numba's check for negative indices
    values[index] += step_size * (target - values[index])


@part
class MacroBackups:
    """SMDP backups for the executed macro, and intra-option backups for macros with the same actions."""

    gamma: float
    step_size: float
    updates_windows: bool  # update the macros that are contiguous subsequences of the executed one
    updates_matches: bool  # also update those that match the latest actions across several choices
    trie_children: np.ndarray  # [node, action] -> node or -1; the trie stores each macro last action first
    trie_columns: np.ndarray  # [node] -> the column of the macro that ends at the node, or -1
    suffix_offsets: np.ndarray  # [action + 1]: the range of `suffix_links` that start with each action
    suffix_links: np.ndarray  # rows of (a sequence's column, the column of that sequence minus its head)
    macro_run_lengths: np.ndarray  # per entry of `macros.actions`: the run of equal actions that ends there
    states: np.ndarray  # ring buffers of the latest steps, whose length is a power of two
    actions: np.ndarray
    rewards: np.ndarray
    run_lengths: np.ndarray  # per entry of `actions`: the run of equal actions that ends there
    targets: np.ndarray  # scratch: [lag] -> the SMDP target from `lag` steps ago
    column_count: int  # of the table: the choices, followed by the suffixes that are not choices
    uninterrupted_step_count: int = 0  # in this episode, since a step last interrupted the macros

    @classmethod
    def from_macros(
        cls, macros: MacroActionSet, rule: MacroRule, gamma: float, step_size: float
    ) -> MacroBackups:
        """Return the backups of `rule` for `macros`, with an empty history."""
        sequences = macros.get_sequences()
        trie_children, trie_columns = _build_reversed_trie(sequences, macros.primitive_count)
        suffix_links, column_count = _build_suffix_links(sequences if rule == "suffixes" else [])
        macro_run_lengths = [
            length for _, run in groupby(macros.actions.tolist()) for length, _ in enumerate(run, 1)
        ]
        capacity = 1 << max(map(len, sequences)).bit_length()
        return cls(
            gamma=gamma,
            step_size=step_size,
            updates_windows=rule != "executed",
            updates_matches=rule == "matches",
            trie_children=trie_children,
            trie_columns=trie_columns,
            suffix_offsets=np.searchsorted(suffix_links[:, 0], np.arange(macros.primitive_count + 1)),
            suffix_links=suffix_links[:, 1:].copy(),
            macro_run_lengths=np.array(macro_run_lengths),
            states=np.zeros(capacity, np.int64),
            actions=np.zeros(capacity, np.int64),
            rewards=np.zeros(capacity),
            run_lengths=np.zeros(capacity, np.int64),
            targets=np.zeros(capacity + 1),
            column_count=max(column_count, len(sequences)),
        )

    def get_slot(self, step: Step, lag: int) -> int:
        """Return the ring buffer index of the step `lag` steps ago. A lag of 1 is `step` itself."""
        return (step.time - lag) & (len(self.states) - 1)

    def update_values(
        self, values: np.ndarray, step: Step, macros: MacroActionSet, next_value: float
    ) -> None:
        """Append `step` to the history, and apply every backup that it completes under the rule."""
        slot = self.get_slot(step, 1)
        previous_slot = self.get_slot(step, 2)
        is_repeat = step.time > 1 and self.actions[previous_slot] == step.action
        self.run_lengths[slot] = 1 + self.run_lengths[previous_slot] * is_repeat
        self.states[slot] = step.state
        self.actions[slot] = step.action
        self.rewards[slot] = step.reward

        # One-step backups: Q(s, a + suffix) has the target r + gamma Q(s', suffix).
        is_interrupted = (
            step.terminated or (macros.stops_when_stuck and step.is_stuck) or macros.is_blocked(step)
        )
        for link in range(self.suffix_offsets[step.action], self.suffix_offsets[step.action + 1]):
            suffix_value = (
                next_value if is_interrupted else values[step.next_state, self.suffix_links[link, 1]]
            )
            target = step.reward + self.gamma * suffix_value
            apply_td_update(values, step.state, self.suffix_links[link, 0], target, self.step_size)

        max_lag = min(self.uninterrupted_step_count + 1, step.time) if self.updates_matches else step.elapsed
        self.uninterrupted_step_count = 0 if is_interrupted else max_lag
        if self.updates_windows:
            self.update_completed_macros(values, step, max_lag, next_value)
            if is_interrupted:
                self.update_interrupted_macros(
                    values, step, macros, min(max_lag, len(self.states)), next_value
                )
        elif step.choice >= macros.primitive_count and (step.completed or step.terminated):
            self.update_executed_macro(values, step, next_value)

    def update_executed_macro(self, values: np.ndarray, step: Step, next_value: float) -> None:
        """Apply the SMDP update to `step.choice`, which ran for the latest `step.elapsed` steps."""
        target = next_value
        for lag in range(1, step.elapsed + 1):
            target = self.rewards[self.get_slot(step, lag)] + self.gamma * target
        start_state = self.states[self.get_slot(step, step.elapsed)]
        apply_td_update(values, start_state, step.choice, target, self.step_size)

    def update_completed_macros(
        self, values: np.ndarray, step: Step, max_lag: int, next_value: float
    ) -> None:
        """Apply the SMDP update to every macro that is a suffix of the latest `max_lag` actions."""
        node = 0
        target = next_value
        for lag in range(1, max_lag + 1):
            slot = self.get_slot(step, lag)
            node = self.trie_children[node, self.actions[slot]]
            if node < 0:
                break
            target = self.rewards[slot] + self.gamma * target
            if self.trie_columns[node] >= 0:
                apply_td_update(values, self.states[slot], self.trie_columns[node], target, self.step_size)

    def update_interrupted_macros(
        self, values: np.ndarray, step: Step, macros: MacroActionSet, max_lag: int, next_value: float
    ) -> None:
        """Apply the SMDP update to the macros in progress at termination, a stuck step or a masked action.

        A window is updated only if the executed macro would have completed it. Otherwise its value would
        be biased, since it would be updated only on the outcomes that interrupt it.
        """
        actions = macros.actions
        offsets = macros.offsets
        planned_index = offsets[step.choice] + step.elapsed  # of the executed macro's next action
        planned_end = offsets[step.choice + 1]
        self.targets[0] = next_value
        for lag in range(1, max_lag + 1):
            self.targets[lag] = self.rewards[self.get_slot(step, lag)] + self.gamma * self.targets[lag - 1]
        for macro in range(macros.primitive_count, macros.choices):
            start = offsets[macro]
            length = offsets[macro + 1] - start
            min_lag = 1 if self.updates_matches else max(planned_index + length - planned_end, 1)
            for lag in range(min_lag, min(length - 1, max_lag) + 1):
                # Compare the macro's first `lag` actions with the history (i), and its remaining ones with
                # the planned actions (j). Both loops run backward and skip whole runs of equal actions.
                i = lag - 1
                while i >= 0 and actions[start + i] == self.actions[self.get_slot(step, lag - i)]:
                    i -= min(
                        self.macro_run_lengths[start + i], self.run_lengths[self.get_slot(step, lag - i)]
                    )
                j = -1 if self.updates_matches or i >= 0 else length - lag - 1
                while j >= 0 and actions[start + lag + j] == actions[planned_index + j]:
                    j -= min(
                        self.macro_run_lengths[start + lag + j], self.macro_run_lengths[planned_index + j]
                    )
                if i < 0 and j < 0:
                    start_state = self.states[self.get_slot(step, lag)]
                    apply_td_update(values, start_state, macro, self.targets[lag], self.step_size)


def _build_reversed_trie(sequences: list[Macro], primitive_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `trie_children` and `trie_columns` for the macros, which follow the primitives."""
    children = [[-1] * primitive_count]
    columns = [-1]
    for column, macro in enumerate(sequences[primitive_count:], primitive_count):
        node = 0
        for action in reversed(macro):
            if children[node][action] < 0:
                children[node][action] = len(children)
                children.append([-1] * primitive_count)
                columns.append(-1)
            node = children[node][action]
        columns[node] = column
    return np.array(children), np.array(columns)


def _build_suffix_links(sequences: list[Macro]) -> tuple[np.ndarray, int]:
    """Return sorted rows of (first action, column, the suffix's column), and the number of columns."""
    columns = {sequence: column for column, sequence in reversed(list(enumerate(sequences)))}
    queue = list(sequences)
    links = []
    for column, sequence in enumerate(queue):  # new suffixes extend the queue during the iteration
        suffix = sequence[1:]
        if not suffix:
            continue
        if suffix not in columns:
            columns[suffix] = len(queue)
            queue.append(suffix)
        links.append((sequence[0], column, columns[suffix]))
    return np.array(sorted(links), np.int64).reshape(-1, 3), len(queue)
