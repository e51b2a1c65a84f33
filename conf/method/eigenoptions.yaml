_target_: headstart.Eigenoptions
suggests:
  tuning:
    method:
      vectors: [1, 2, 4, 8, 16, 32]
      gamma: [0.5, 0.9, 0.99]
      min_termination_probability: [0.0, 0.01, 0.03, 0.1, 0.3]
      by_degree: [false, true]
  when:
    learner=q_learning:
      learner: {option_updates: executed}
    learner=dqn:
      method: {vectors: 2, min_termination_probability: 0.1}
    budget=smoke:
      method: {transitions: 2000}
