_target_: headstart.Gridworld
suggests:
  tasks: {n_source: 6, n_heldout: 20}
  learner: {name: q_learning}
  eval: {episodes: 2000}
  when:
    learner=rmax method=none|count_bonus|max_q_init:
      learner: {known_count: 1}
    learner=rmax method=empty_model:
      learner: {optimism: 0}
    learner=q_learning:
      learner: {step_size: 0.9, epsilon: 0.005, initial_value: -50}
      source:
        episodes: 10000
        learner: {step_size: 0.3, epsilon: 0.1, initial_value: 0}
      tuning:
        learner: {initial_value: [-90, -70, -50, -25, 0]}
    learner=q_learning method=eigenoptions:
      method: {vectors: 16, gamma: 0.5, by_degree: true}
    learner=q_learning method=option_critic:
      method:
        {count: 2, termination_regularizer: 0, ent_coef: 0.1, episodes: 300, critic_learning_rate: 0.9,
         policy_learning_rate: 3, min_initial_probability: 0.2, initial_value: -65}
    learner=dqn:
      # Goal transitions are rare, and a small replay buffer evicts them before the next one.
      learner:
        {approximator: linear, order: 8, scaling: bounds, gamma: 0.97, reward_scale: 0.1,
         buffer_size: 1000000, batch_size: 32, target_update_interval: 1000, epsilon: 0.3,
         epsilon_steps: 50000}
      source: {episodes: 1000}
      tuning:
        learner: {epsilon: [0.1, 0.2, 0.3], gamma: [0.97, 0.98, 0.99], order: [8, 12]}
    learner=dqn method=macros:
      method: {delta: 3, smoothing: 0.01, count: 32}
    learner=dqn method=eigenoptions:
      method: {min_termination_probability: 0.3, by_degree: true}
    learner=dqn method=option_critic:  # with networks it never learned these mazes
      method:
        {tabular: true, count: 2, termination_regularizer: 0, ent_coef: 0.1, episodes: 300,
         critic_learning_rate: 0.9, policy_learning_rate: 3, min_initial_probability: 0.2, initial_value: -25}
    budget=small learner=dqn:
      source: {episodes: 300}
      eval: {episodes: 200}
