"""Tabular Q-learning with macros that repeat one action, in simpleoptions."""

import random

import simpleoptions


class MazeEnvironment(simpleoptions.BaseEnvironment):
    """A tabular task in which an action is replaced by a random one with probability `slip`."""

    def __init__(self, next_states, rewards, terminal, start, slip, max_steps):
        super().__init__()
        self.next_states = next_states
        self.rewards = rewards
        self.terminal = terminal
        self.start_state = start
        self.slip = slip
        self.max_steps = max_steps
        self.actions = range(len(next_states[0]))
        self.step_count = 0

    def reset(self, state=None):
        self.current_state = self.start_state
        self.episode_start_step = self.step_count
        return self.start_state

    def step(self, action, state=None):
        executed_action = random.choice(self.actions) if random.random() < self.slip else action
        state = self.next_states[self.current_state][executed_action]
        self.current_state = state
        self.step_count += 1
        done = self.terminal[state] or self.step_count - self.episode_start_step == self.max_steps
        return state, self.rewards[state], done, {}

    def get_state_space(self):
        return range(len(self.next_states))

    def get_available_actions(self, state=None):
        return self.actions

    def is_state_terminal(self, state=None):
        return self.terminal[state]

    # Abstract methods that training never calls.
    render = close = get_action_space = get_initial_states = get_successors = None


class RepeatOption(simpleoptions.BaseOption):
    """A macro. simpleoptions has only Markov options, so this one reads the environment's step count."""

    def __init__(self, primitive, length):
        self.primitive = primitive
        self.length = length
        self.end_step = 0

    def __copy__(self):  # the agent copies an option when it starts it
        running_option = RepeatOption(self.primitive, self.length)
        running_option.end_step = self.primitive.env.step_count + self.length
        return running_option

    def initiation(self, state):
        return True

    def policy(self, state, test=False):
        return self.primitive

    def termination(self, state):
        return float(self.primitive.env.step_count >= self.end_step)

    def __hash__(self):
        return 100 * self.length + self.primitive.action


def build_q_learning(step_count, macros, dynamics, max_steps, step_size, gamma, epsilon, initial_value):
    """Return a function that trains a new agent for `step_count` steps."""
    env = MazeEnvironment(**dynamics, max_steps=max_steps)
    primitives = [simpleoptions.PrimitiveOption(action, env) for action in env.actions]
    env.set_options([*primitives, *(RepeatOption(primitives[macro[0]], len(macro)) for macro in macros)])

    def train_agent():
        agent = simpleoptions.OptionAgent(env, None, epsilon, step_size, step_size, gamma, initial_value)
        agent.run_agent(1, step_count, verbose_logging=False)
        return step_count

    return train_agent
