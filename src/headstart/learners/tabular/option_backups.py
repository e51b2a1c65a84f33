"""The updates of options' tabular action values after one primitive step.

Intra-option learning (Sutton, Precup and Singh 1999) moves Q(s, o) toward r + gamma U(s', o), whichever
choice was running. The option's value upon arrival is

    U(s', o) = (1 - beta_o(s')) Q(s', o) + beta_o(s') max Q(s', .).

This requires Markov options, so those with a `termination_increment` get the SMDP update instead.
`values` is Q[state, choice], and `next_value` is max Q(s', .), or 0 after termination.
"""

from typing import Literal, get_args

import numpy as np

from headstart.buffers.transitions import SmdpAccumulator
from headstart.jit import part
from headstart.learners.tabular.backups import apply_td_update
from headstart.priors.skills.options import TabularOptionActionSet
from headstart.step import Step

OptionRule = Literal["expected", "weighted", "executed", "windows"]
_EXPECTED, _WEIGHTED, _EXECUTED, _WINDOWS = range(4)
_MAX_WINDOW_LENGTH = 256


@part
class OptionBackups:
    """The backups of option values under one of four rules.

    - expected: estimate the mean target for each action, and average those under the option's policy mu.
      This is exact for any behavior policy, without the variance of importance sampling.
    - weighted: multiply the step size by the option's importance weight.
    - executed: apply the SMDP update when the running option terminates.
    - windows: also apply it from every intermediate state, where the option could equally have started.
    """

    gamma: float
    step_size: float
    rule_index: int  # into OptionRule
    action_values: np.ndarray  # [state, option, action]: Q(s, o), given that the option takes the action
    states: np.ndarray  # ring buffers of the running option's latest steps
    rewards: np.ndarray
    accumulator: SmdpAccumulator  # of the running choice
    start_state: int = 0  # of the running choice

    @classmethod
    def from_options(
        cls, options: TabularOptionActionSet, rule: OptionRule, gamma: float, step_size: float
    ) -> OptionBackups:
        """Return the backups of `rule` for `options`, or those of `executed` if they are not Markov."""
        rule_index = _EXECUTED if options.termination_increment else get_args(OptionRule).index(rule)
        return cls(
            gamma=gamma,
            step_size=step_size,
            rule_index=rule_index,
            action_values=np.zeros(options.policies.shape if rule_index == _EXPECTED else (0, 0, 0)),
            states=np.zeros(_MAX_WINDOW_LENGTH, np.int64),
            rewards=np.zeros(_MAX_WINDOW_LENGTH),
            accumulator=SmdpAccumulator(gamma),
        )

    def initialize_values(self, values: np.ndarray, options: TabularOptionActionSet) -> None:
        """Initialize `action_values` from `values`, and set `values` to -inf outside the initiation sets."""
        option_values = values[:, options.primitive_count :]
        if self.rule_index == _EXPECTED:
            self.action_values[:] = np.nan_to_num(option_values[..., None], neginf=0)
        option_values[~options.initiation_mask] = -np.inf

    def update_values(
        self, values: np.ndarray, step: Step, options: TabularOptionActionSet, next_value: float
    ) -> None:
        """Update the options' columns of `values` after `step`."""
        if self.rule_index >= _EXECUTED:
            self.update_executed_option(values, step, options, next_value)
            return
        for option in range(options.choices - options.primitive_count):
            column = options.primitive_count + option
            policy = options.policies[step.state, option]
            if policy[step.action] > 0 and options.initiation_mask[step.state, option]:
                beta = options.get_termination_probability(option, step)
                value_upon_arrival = next_value
                if beta < 1 and not step.terminated:
                    value_upon_arrival = beta * next_value + (1 - beta) * values[step.next_state, column]
                target = step.reward + self.gamma * value_upon_arrival
                if self.rule_index == _WEIGHTED:
                    step_size = min(self.step_size * options.compute_importance_weight(option, step), 1.0)
                    apply_td_update(values, step.state, column, target, step_size)
                else:
                    action_values = self.action_values[step.state]
                    apply_td_update(action_values, option, step.action, target, self.step_size)
                    expected_value = 0.0
                    for action in range(len(policy)):
                        expected_value += policy[action] * action_values[option, action]
                    if len(options.action_mask):
                        expected_value = options.compute_legal_mean(policy, action_values[option])
                    values[step.state, column] = expected_value

    def update_executed_option(
        self, values: np.ndarray, step: Step, options: TabularOptionActionSet, next_value: float
    ) -> None:
        """Accumulate the reward of `step`, and apply the SMDP update if it ends an option."""
        if step.elapsed == 1:
            self.start_state = step.state
            self.accumulator.reset()
        self.accumulator.add_reward(step.reward)
        slot = step.elapsed % _MAX_WINDOW_LENGTH
        self.states[slot] = step.state
        self.rewards[slot] = step.reward
        if step.choice >= options.primitive_count and (step.completed or step.terminated):
            target = self.accumulator.reward + self.accumulator.discount * next_value
            apply_td_update(values, self.start_state, step.choice, target, self.step_size)
            if self.rule_index == _WINDOWS:
                target = next_value
                for lag in range(min(step.elapsed - 1, _MAX_WINDOW_LENGTH)):
                    slot = (step.elapsed - lag) % _MAX_WINDOW_LENGTH
                    target = self.rewards[slot] + self.gamma * target
                    apply_td_update(values, self.states[slot], step.choice, target, self.step_size)
