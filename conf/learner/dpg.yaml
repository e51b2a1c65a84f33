_target_: headstart.DPG
suggests:
  tuning:
    learner:
      learning_rate: [0.0001, 0.0003, 0.001]
      critic_learning_rate_scale: [1.0, 3.0, 10.0]
      tau: [0.005, 0.02, 0.1]
      action_noise_std: [0.1, 0.2, 0.5]
      action_noise_correlation: [0.0, 0.9]
      reward_scale: [0.1, 1.0]
      epsilon: [0.01, 0.05, 0.1]
