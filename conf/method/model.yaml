_target_: headstart.ModelTransfer
suggests:
  method: {episodes: 20}
  when:
    learner=rmax:
      tuning:
        learner: {known_count: [2, 4, 8]}
    env=gymnasium:
      method: {episodes: 500}  # episodes are short, and their starts vary
    budget=smoke:
      method: {episodes: 5}
