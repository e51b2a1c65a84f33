_target_: headstart.MountainCar
suggests:
  tasks: {name: cars, n_source: 6, n_heldout: 8}
  learner: {name: dpg}
  source: {episodes: 200}
  eval: {episodes: 200}
  when:
    learner=dpg:
      learner: {reward_scale: 0.1, action_noise_std: 0.5, action_noise_correlation: 0.95}
      tuning:
        learner: {action_noise_correlation: [0.0, 0.9, 0.95]}
