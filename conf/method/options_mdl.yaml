_target_: headstart.DescribedOptions
suggests:
  tuning:
    method:
      net_arch: [[], [8], [32]]
      learning_rate: [0.02, 0.05, 0.1]
  when:
    learner=q_learning:
      learner: {option_updates: windows}
    budget=smoke:
      method: {epochs: 20, max_options: 2}
