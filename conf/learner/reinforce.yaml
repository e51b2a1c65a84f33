_target_: headstart.Reinforce
suggests:
  tuning:
    learner:
      learning_rate: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1]
      critic_learning_rate_scale: [0.3, 1.0, 3.0]
      episodes: [1, 2, 5]
      ent_coef: [0.0, 0.01]
      epsilon: [0.02, 0.1, 0.3]
