"""Training the torch agents on tiny tasks."""

import gymnasium
import numpy as np
import torch

import headstart as hs
from headstart.envs.tasks import Task
from headstart.execution.vectorized.backend import open_vector_lifetime


class CueRecall(gymnasium.Env):
    """The first observation shows a cue. Repeating it two steps later gives the reward 1."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        self.time = 0
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.time += 1
        is_last = self.time == 3
        return np.float32([0, self.time / 3]), float(is_last and action == self.cue), is_last, False, {}


gymnasium.register("CueRecall-v0", CueRecall, max_episode_steps=3)


def create_vector_job(env, learner, step_count, seed=0, components=(), **options):
    prior = hs.Prior(env.get_spaces().actions, components=components)
    task = Task("heldout", 0, {}, env)
    return hs.Job(task, learner, prior, hs.Budget(steps=step_count), (seed,), keep_parameters=True, **options)


def train_vector_agent(env, learner, step_count, prepare_agent=lambda agent: None, **options):
    """Return the agent and the result's tree after `step_count` steps."""
    with open_vector_lifetime(create_vector_job(env, learner, step_count, **options)) as lifetime:
        prepare_agent(lifetime.agent)
        while not lifetime.is_finished:
            lifetime.take_step()
        return lifetime.agent, lifetime.get_result()


def evaluate_all_states(agent):
    """Return the outputs of the agent's acting network in each state of a tabular task."""
    features = torch.tensor(agent.spaces.state_features)
    with torch.no_grad():
        return agent.evaluate_policy(
            features, torch.ones(len(features), agent.repertoire.choices, dtype=bool)
        )
