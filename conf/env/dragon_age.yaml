_target_: headstart.DragonAge
suggests:
  tasks: {n_source: 20, n_heldout: 10}
  learner: {name: q_learning}
  eval: {episodes: 500}
  when:
    learner=rmax env.slip=0|0.0:
      tuning:
        learner: {known_count: [null]}
    learner=rmax method=empty_model:
      learner: {optimism: 0}
    learner=q_learning:
      learner: {gamma: 0.999, step_size: 0.9, epsilon: 0.005, initial_value: -500}
      source:
        episodes: 10000
        demonstrations: 1
        learner: {step_size: 1.0, initial_value: 0}
      tuning:
        learner: {initial_value: [-900, -700, -500, -300, -100, 0]}
