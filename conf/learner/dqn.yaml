_target_: headstart.DQN
suggests:
  tuning:
    learner:
      learning_rate: [0.0001, 0.0003, 0.001, 0.003]
      target_update_interval: [25, 100, 250, 1000]
      epsilon: [0.01, 0.05, 0.1]
      epsilon_steps: [1000, 5000, 25000]
      reward_scale: [0.1, 1.0]
