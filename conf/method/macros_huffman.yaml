_target_: headstart.HuffmanMacros
suggests:
  tuning:
    method:
      penalty: [1.0, 5.0, 20.0, 50.0]
      longest: [3, 5, 8]
