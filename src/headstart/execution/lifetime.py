"""The agent-environment loop, which runs a learner on a task for a budget of episodes or steps."""

from dataclasses import field

import numpy as np

from headstart.base.budget import Budget
from headstart.buffers.recorder import TrajectoryRecorder, create_recorder
from headstart.envs.base import Env
from headstart.jit import entry_point, optional_method, part
from headstart.learners.base import Agent, Learner
from headstart.priors.base import ExplorationPolicy, Repertoire, RewardFunction, bind_action_mask
from headstart.priors.exploration.explorers import Weighted
from headstart.priors.prior import Prior
from headstart.priors.skills.execution import execute_step
from headstart.step import DEFER_TO_AGENT, Dynamics, Step, write_info

_INITIAL_LOG_CAPACITY = 1024  # episodes, under a step budget


@part
class IdentityReward:
    """The reward function of a prior without a reward transform."""

    def transform_reward(self, step: Step) -> float:
        return step.reward


@optional_method
def on_episode_start(owner: Agent | ExplorationPolicy | RewardFunction, step: Step) -> None:
    """Call the hook if `owner` has it. The first state is in `step.next_state` and `step.next_features`."""
    owner.on_episode_start(step)  # type: ignore[union-attr]


@part
class Lifetime:
    """The state of the loop. Modify it only through its methods."""

    dynamics: Dynamics = field(metadata={"transient": True})  # checkpoints are between episodes
    agent: Agent
    repertoire: Repertoire
    exploration_policy: ExplorationPolicy
    reward_function: RewardFunction
    recorder: TrajectoryRecorder
    step: Step
    rng: np.random.Generator
    max_steps: int  # per episode
    episode_limit: int
    step_limit: int
    # The episode log. Under a step budget it grows, and only `episode_count` entries are in use.
    returns: np.ndarray  # [episode], undiscounted
    steps: np.ndarray  # [episode], primitive; 0 until the episode ends
    decisions: np.ndarray  # [episode]
    completed_step_count: int = 0  # in the episodes that have ended
    is_episode_started: bool = False

    @classmethod
    def create(
        cls,
        env: Env,
        learner: Learner,
        prior: Prior,
        budget: Budget | int,
        rng: np.random.Generator,
        learning: bool = True,
        recorder_capacity: int = 0,
        *,
        exploration_policy: ExplorationPolicy | None = None,
        with_features: bool = False,
        agent: Agent | None = None,
        repertoire: Repertoire | None = None,
    ) -> Lifetime:
        """Create a lifetime with a new agent.

        Args:
            budget: The length of the lifetime. An integer is a number of episodes.
            learning: If false, the agent neither explores nor learns.
            recorder_capacity: The number of transitions that the recorder stores between flushes.
            exploration_policy: Overrides the policy that the prior's explorer would build.
            with_features: Observe the features even if neither the learner nor the prior reads them.
            agent: Overrides the agent that the learner would build.
            repertoire: Overrides the action set that the learner would build.
        """
        budget = Budget.from_value(budget)
        spaces = env.get_spaces()
        learner.check_prior(prior, spaces)
        repertoire = repertoire or learner.build_repertoire(spaces, prior, rng)
        with_features = with_features or learner.uses_features or prior.uses_features or recorder_capacity > 0
        step = Step.create_empty(spaces, with_features)
        step.learning = learning
        explorer = prior.explorer or Weighted()
        transform = prior.reward_transform
        log_capacity = min(budget.size, _INITIAL_LOG_CAPACITY) if budget.episodes is None else budget.episodes
        lifetime = cls(
            agent=learner.build(spaces, repertoire, prior, rng) if agent is None else agent,
            repertoire=repertoire,
            exploration_policy=exploration_policy or explorer.build(spaces, repertoire),
            reward_function=transform.build(spaces, learner.gamma) if transform else IdentityReward(),
            dynamics=env.create_dynamics(),
            recorder=create_recorder(step, recorder_capacity, spaces, repertoire),
            step=step,
            rng=rng,
            max_steps=env.max_steps,
            episode_limit=budget.episode_limit,
            step_limit=budget.step_limit,
            returns=np.zeros(log_capacity),
            steps=np.zeros(log_capacity, np.int64),
            decisions=np.zeros(log_capacity, np.int64),
        )
        lifetime._bind_action_mask()
        return lifetime

    @property
    def elapsed_step_count(self) -> int:
        """The number of primitive steps so far, in all episodes."""
        return self.completed_step_count + self.step.time

    @property
    def is_finished(self) -> bool:
        """Whether the budget is spent, or `stop` was called."""
        return self.step.episode >= self.episode_limit or self.elapsed_step_count >= self.step_limit

    @property
    def episode_count(self) -> int:
        """The number of episodes with at least one step."""
        return self.step.episode + (self.step.time > 0)

    def start_episode(self) -> None:
        """Reset the environment, once per episode. Call it directly to read the initial state."""
        if self.is_episode_started:
            return
        step = self.step
        self.dynamics.reset(self.rng)
        step.read_observation(self.dynamics)
        write_info(self.dynamics, step)
        step.truncated = False
        step.progress_per_step = 1 / max(self.step_limit, 1)
        step_progress = self.completed_step_count * step.progress_per_step
        step.episode_start_progress = max(step_progress, step.episode / max(self.episode_limit, 1))
        on_episode_start(self.agent, step)
        on_episode_start(self.exploration_policy, step)
        on_episode_start(self.reward_function, step)
        self.is_episode_started = True

    def switch_task(self, dynamics: Dynamics, max_steps: int) -> None:
        """Run the next episodes on another task with the same spaces. The agent is not reset."""
        self._check_episode_boundary("switch_task")
        self.dynamics = dynamics
        self.max_steps = max_steps
        self._bind_action_mask()

    def set_episode_index(self, index: int) -> None:
        """Give the next episode this index, for a worker that runs only some episodes of a lifetime."""
        self._check_episode_boundary("set_episode_index")
        self.step.episode = index
        self._ensure_log_capacity()
        self.returns[index] = 0
        self.steps[index] = 0
        self.decisions[index] = 0

    def stop(self) -> None:
        """End the lifetime at the current step, before its budget is spent."""
        self.step_limit = self.elapsed_step_count

    def run_steps(self, step_count: int, until_episode: int) -> None:
        """Call `run_loop`, and grow the episode log whenever it is full."""
        target_step_count = self.elapsed_step_count + step_count
        while not self.is_finished:
            self._ensure_log_capacity()
            run_loop(self, target_step_count - self.elapsed_step_count, until_episode)
            if self.step.episode < len(self.returns):
                return

    def get_episode_log(self) -> dict[str, np.ndarray]:
        """Return `returns`, `steps`, `decisions` and `complete` for each episode so far."""
        episode_count = self.episode_count
        complete = np.arange(episode_count) < self.step.episode
        return {
            "returns": self.returns[:episode_count].copy(),
            "steps": np.where(complete, self.steps[:episode_count], self.step.time),
            "decisions": self.decisions[:episode_count].copy(),
            "complete": complete,
        }

    def _bind_action_mask(self) -> None:
        bind_action_mask(self.repertoire, getattr(self.dynamics, "action_mask", np.ones(0, bool)))

    def _ensure_log_capacity(self) -> None:
        if self.step.episode >= len(self.returns):
            padding = (0, 2 * self.step.episode + 1 - len(self.returns))
            self.returns = np.pad(self.returns, padding)
            self.steps = np.pad(self.steps, padding)
            self.decisions = np.pad(self.decisions, padding)

    def _check_episode_boundary(self, method_name: str) -> None:
        if self.is_episode_started:
            raise RuntimeError(f"{method_name} was called during episode {self.step.episode}")


@entry_point
def run_loop(lifetime: Lifetime, step_count: int, until_episode: int) -> None:
    """Take `step_count` primitive steps.

    Return early at the start of `until_episode`, at the end of the budget, or if the recorder or log is full.
    """
    dynamics = lifetime.dynamics
    agent = lifetime.agent
    repertoire = lifetime.repertoire
    exploration_policy = lifetime.exploration_policy
    reward_function = lifetime.reward_function
    recorder = lifetime.recorder
    step = lifetime.step
    rng = lifetime.rng
    is_recording = recorder.is_enabled
    until_episode = min(until_episode, lifetime.episode_limit, len(lifetime.returns))
    for _ in range(min(step_count, lifetime.step_limit - lifetime.elapsed_step_count)):
        if step.episode >= until_episode or (is_recording and recorder.is_full):
            return
        if step.time == 0:
            lifetime.start_episode()
        step.shift_observation()

        if step.elapsed == 0:
            step.probability = 1.0
            step.choice = DEFER_TO_AGENT
            if step.learning and exploration_policy.should_explore(step, agent.epsilon, rng):
                step.choice = exploration_policy.choose(step, repertoire, rng)
            step.explored = step.choice != DEFER_TO_AGENT
            if not step.explored:
                step.probability = 1.0
                step.choice = agent.choose(step, repertoire, rng)
            exploration_policy.observe_choice(step, repertoire)
            lifetime.decisions[step.episode] += 1

        execute_step(dynamics, repertoire, step, lifetime.max_steps, rng)
        scored_reward = step.reward
        lifetime.returns[step.episode] += scored_reward

        if step.learning:
            if step.has_learning_reward:
                step.reward = step.learning_reward
            step.reward = reward_function.transform_reward(step)
            agent.learn(step, repertoire, rng)
            step.reward = scored_reward
        if is_recording:
            recorder.record_step(step)

        if step.ends_choice:
            step.elapsed = 0
        if step.ends_episode:
            lifetime.steps[step.episode] = step.time
            lifetime.completed_step_count += step.time
            lifetime.is_episode_started = False
            step.episode += 1
            step.time = 0
