_target_: expected_sarsa.ExpectedSarsa
suggests:
  tuning:  # what tune=true may try
    learner: {step_size: [0.2, 0.5, 0.9]}
