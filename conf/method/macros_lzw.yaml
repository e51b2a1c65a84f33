_target_: headstart.LzwMacros
suggests:
  tuning:
    method:
      penalty: [1.0, 5.0, 20.0, 50.0]
