_target_: headstart.RandomMacros
suggests:
  tuning:
    method:
      count: [4, 9, 16]
      longest: [3, 5, 8]
