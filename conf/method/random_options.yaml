_target_: headstart.RandomOptions
suggests:
  tuning:
    method:
      count: [2, 4, 8]
      termination_increment: [0.0, 0.01, 0.05]
