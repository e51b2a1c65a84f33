_target_: headstart.Macros
suggests:
  tuning:
    method:
      delta: [1.0, 2.0, 3.0, 4.0]
      smoothing: [0.01, 0.1, 0.5]
