_target_: headstart.AdaptedOptions
suggests:
  tuning:
    method:
      count: [2, 4, 8]
      epsilon: [0.0, 0.005, 0.05]
      termination_regularizer: [0.0, 0.01, 0.3]
      ent_coef: [0.0, 0.01, 0.1]
      keep_values: [false, true]
  when:
    learner=q_learning:
      tuning:
        method:
          episodes: [300, 1000]
          critic_learning_rate: [0.5, 0.9, 1.0]
          policy_learning_rate: [0.1, 0.3, 1.0, 3.0]
          baseline: [false, true]
          min_initial_probability: [0.001, 0.03, 0.2]
          termination_learning_rate: [0.01, 0.25, 2.0]
          initial_value: [-75, -65, -50, -25, 0]
    learner=dqn|ppo|reinforce:
      tuning:
        method:
          learning_rate: [0.0001, 0.0003, 0.001, 0.003]
          n_steps: [16, 64, 256]
          reward_scale: [0.01, 0.1]
    budget=smoke:
      method: {episodes: 10}
