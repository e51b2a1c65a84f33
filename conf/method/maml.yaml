_target_: headstart.Maml
suggests:
  tuning:
    method:
      inner_learning_rate: [0.01, 0.1, 0.5]
      learning_rate: [0.001, 0.003, 0.01]
      gae_lambda: [0.9, 1.0]
      epochs: [2, 5]
  when:
    budget=small:
      method: {iterations: 40}
    budget=smoke:
      method: {iterations: 2, episodes: 2}
