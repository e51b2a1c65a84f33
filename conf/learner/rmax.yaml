_target_: headstart.RMax
suggests:
  tuning:
    learner:
      optimism: [0, 0.98, 1, 2]
      known_count: [1, 2, 4]
