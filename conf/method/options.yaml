_target_: headstart.LearnedOptions
suggests:
  tuning:
    method:
      fit_weight: [1.0, 3.0, 5.0, 10.0]
      kl_weight: [0.0, 0.001, 0.03]
      learning_rate: [0.003, 0.01, 0.03]
      epochs: [50, 150]
      threshold: [0.0, 0.1]
      termination_increment: [0.0, 0.01, 0.05]
      min_termination_probability: [0.0, 0.03, 0.1]
  when:
    budget=smoke:
      method: {epochs: 10, max_options: 2}
