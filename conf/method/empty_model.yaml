_target_: headstart.EmptyModel
suggests:
  when:
    learner=rmax:
      tuning:
        learner: {known_count: [2, 4, 8]}
