_target_: headstart.CountBonus
suggests:
  tuning:
    method:
      scale: [0.001, 0.01, 0.1, 0.5]
      exponent: [0.5, 2.0]
