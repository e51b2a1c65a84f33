"""Tabular Q-learning as a JAX scan, and rejax's PPO and DQN.

Each factory returns a function that trains `agent_count` independent agents for `step_count` steps each.
"""

import jax
import jax.numpy as jnp
import rejax


def build_q_learning(agent_count, step_count, dynamics, max_steps, step_size, gamma, epsilon, initial_value):
    next_states = jnp.array(dynamics["next_states"])
    rewards = jnp.array(dynamics["rewards"])
    terminal = jnp.array(dynamics["terminal"])
    start_state = dynamics["start"]
    slip = dynamics["slip"]
    action_count = next_states.shape[1]

    def run_step(carry, uniform_samples):
        table, state, episode_step = carry
        action_sample, slip_sample = uniform_samples
        values = table[state]
        tie_counts = jnp.cumsum(values == values.max())
        greedy_action = jnp.sum(tie_counts <= (action_sample - epsilon) / (1 - epsilon) * tie_counts[-1])
        random_action = (action_sample / epsilon * action_count).astype(int)
        action = jnp.minimum(
            jnp.where(action_sample < epsilon, random_action, greedy_action), action_count - 1
        )
        slip_action = (slip_sample / slip * action_count).astype(int)
        next_state = next_states[state, jnp.where(slip_sample < slip, slip_action, action)]
        target = rewards[next_state] + jnp.where(terminal[next_state], 0, gamma * table[next_state].max())
        table = table.at[state, action].add(step_size * (target - values[action]))
        done = terminal[next_state] | (episode_step + 1 == max_steps)
        carry = (table, jnp.where(done, start_state, next_state), jnp.where(done, 0, episode_step + 1))
        return carry, rewards[next_state]

    def train_agent(key):
        table = jnp.full(next_states.shape, initial_value, jnp.float32)
        uniform_samples = jax.random.uniform(key, (step_count, 2))  # several times faster than splitting keys
        return jax.lax.scan(run_step, (table, start_state, 0), uniform_samples)[1].sum()

    return _build_batched_trainer(train_agent, agent_count, step_count)


def build_ppo(agent_count, step_count, env_count, n_steps, n_epochs, batch_size):
    algorithm = rejax.PPO.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "tanh"},
        num_envs=env_count,
        num_steps=n_steps // env_count,
        num_epochs=n_epochs,
        num_minibatches=n_steps // batch_size,
        ent_coef=0.0,
    )
    return _build_rejax_trainer(algorithm, agent_count, step_count)


def build_dqn(agent_count, step_count, train_freq, batch_size, buffer_size, target_update_interval):
    """rejax's time per step grows with `buffer_size`, so the benchmark reports the fastest of several."""
    algorithm = rejax.DQN.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "relu"},
        num_envs=train_freq,  # rejax takes one gradient step per step of all its environments
        batch_size=batch_size,
        buffer_size=buffer_size,
        fill_buffer=0,
        ddqn=False,
        target_update_freq=target_update_interval,
    )
    return _build_rejax_trainer(algorithm, agent_count, step_count)


def _build_rejax_trainer(algorithm, agent_count, step_count):
    algorithm = algorithm.replace(
        total_timesteps=step_count,
        eval_freq=step_count,
        skip_initial_evaluation=True,
        eval_callback=lambda *_: (),
    )
    return _build_batched_trainer(lambda key: jax.tree.leaves(algorithm.train(key)), agent_count, step_count)


def _build_batched_trainer(train_agent, agent_count, step_count):
    keys = jax.random.split(jax.random.PRNGKey(0), agent_count)
    if agent_count > 1:
        compiled_function = jax.jit(jax.vmap(train_agent))
    else:
        compiled_function = jax.jit(train_agent)
        keys = keys[0]

    def train_agents():
        jax.block_until_ready(compiled_function(keys))
        return agent_count * step_count

    return train_agents
