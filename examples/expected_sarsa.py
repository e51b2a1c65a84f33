"""Your own learner: settings that build an agent for each lifetime."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from headstart import InputError, Learner, Prior
from headstart.spaces import Spaces
from headstart.step import Step


@dataclass
class Agent:
    values: np.ndarray  # [state, choice], where a choice is a primitive action or a skill
    step_size: float
    gamma: float
    epsilon: float  # the loop hands this share of the choices to the explorer
    origin: int = 0  # the state in which the current choice was made
    reward: float = 0.0  # its discounted reward so far

    def choose(self, step: Step, repertoire: Any, rng: np.random.Generator) -> int:
        values = self.values[step.state]
        best = np.flatnonzero(values == values.max())
        return int(best[rng.integers(len(best))])

    def learn(self, step: Step, repertoire: Any, rng: np.random.Generator) -> None:
        if step.elapsed == 1:
            self.origin, self.reward = step.state, 0.0
        self.reward += self.gamma ** (step.elapsed - 1) * step.reward
        if step.completed or step.terminated:  # a skill that the time limit cut short teaches nothing
            after = self.values[step.next_state]
            ahead = 0.0 if step.terminated else (1 - self.epsilon) * after.max() + self.epsilon * after.mean()
            error = self.reward + self.gamma**step.elapsed * ahead - self.values[self.origin, step.choice]
            self.values[self.origin, step.choice] += self.step_size * error

    def parameters(self) -> dict[str, np.ndarray]:
        return {"values": self.values}


class ExpectedSarsa(Learner):
    """Tabular Expected Sarsa, over primitive actions and macros."""

    name: str = "expected_sarsa"
    step_size: float = Field(0.5, gt=0, le=1)
    """How far a value moves towards each target."""
    epsilon: float = Field(0.05, ge=0, le=1)
    """How often the explorer chooses."""

    uses_features: ClassVar[bool] = False

    def check(self, spaces: Spaces) -> None:
        if not (spaces.states and spaces.actions.discrete):
            raise InputError("learner=expected_sarsa needs discrete states and actions. Use dqn or ppo.")

    def build(self, spaces: Spaces, repertoire: Any, prior: Prior, rng: np.random.Generator) -> Agent:
        values = np.zeros((spaces.states, repertoire.choices))
        if prior.parameters:  # which is how a trained policy is run again for demonstrations
            given = prior.parameters["values"]
            values[:, : given.shape[1]] = given
        return Agent(values, self.step_size, self.gamma, self.epsilon)
