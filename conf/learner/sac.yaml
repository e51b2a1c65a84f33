_target_: headstart.SAC
suggests:
  tuning:
    learner:
      learning_rate: [0.0001, 0.0003, 0.001, 0.003]
      tau: [0.005, 0.02]
      ent_coef: [auto, auto_0.1, 0.01]
      epsilon: [0.01, 0.05, 0.1]
