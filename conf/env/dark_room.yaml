_target_: headstart.DarkRoom
suggests:
  tasks: {n_source: 12, n_heldout: 20}
  learner: {name: q_learning}
  eval: {episodes: 100}
  when:
    learner=rmax method=empty_model:
      learner: {optimism: 0}
    learner=rmax env.slip=0|0.0:
      tuning:
        learner: {known_count: [null]}
    learner=q_learning:
      learner: {gamma: 0.9, step_size: 1.0, epsilon: 0.005, initial_value: 1}
      source:
        episodes: 1000
        learner: {initial_value: 10}
      tuning:
        learner: {initial_value: [0.01, 0.1, 1, 5, 10]}
    learner=rmax:
      learner: {gamma: 0.95}
      tuning:
        learner: {optimism: [0, 0.5, 1]}
