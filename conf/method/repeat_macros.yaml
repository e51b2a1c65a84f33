_target_: headstart.RepeatMacros
suggests:
  tuning:
    method:
      longest: [4, 8, 16, 32, 64]
