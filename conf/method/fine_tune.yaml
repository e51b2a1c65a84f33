_target_: headstart.FineTune
suggests:
  tuning:
    method:
      learning_rate_scale: [0.3, 1.0, 3.0]
