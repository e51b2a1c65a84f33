_target_: headstart.A3C
suggests:
  tuning:
    learner:
      learning_rate: [0.0001, 0.0003, 0.001, 0.003]
      n_steps: [5, 20, 50]
      ent_coef: [0.0, 0.01]
      epsilon: [0.02, 0.1, 0.3]
  when:
    budget=smoke:
      learner: {workers: 1}
