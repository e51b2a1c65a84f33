_target_: headstart.QLearning
suggests:
  tuning:
    learner:
      step_size: [0.3, 0.6, 0.9, 1.0]
      epsilon: [0.0, 0.005, 0.02, 0.1]
      macro_updates: [auto, windows, suffixes]
      option_updates: [expected, executed]
  when:
    budget=smoke:
      source: {episodes: 1000}  # tables are cheap enough to get some way
