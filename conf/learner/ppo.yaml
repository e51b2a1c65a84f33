_target_: headstart.PPO
suggests:
  tuning:
    learner:
      learning_rate: [0.0001, 0.0003, 0.001, 0.003, 0.01]
      n_steps: [128, 256, 512, 2048]
      n_epochs: [4, 10]
      gae_lambda: [0.8, 0.9, 0.95, 1.0]
      ent_coef: [0.0, 0.01]
      epsilon: [0.02, 0.1, 0.3]
