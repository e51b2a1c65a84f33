_target_: headstart.Chain
suggests:
  tasks: {name: short_sources, n_source: 4, n_heldout: 20}
  learner: {name: q_learning}
  eval: {episodes: 500}
  when:
    learner=rmax:
      learner: {optimism: 2}
      tuning:
        learner: {optimism: [1, 2, 4]}
    learner=q_learning:
      learner: {step_size: 0.9, epsilon: 0.005, initial_value: 100}
      source:
        learner: {step_size: 0.3, epsilon: 0.1, initial_value: 1000}
      tuning:
        learner: {initial_value: [0, 100, 1000]}
