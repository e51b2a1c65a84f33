_target_: headstart.EzGreedy
suggests:
  tuning:
    method:
      exponent: [1.5, 2.0, 2.5, 3.0]
