_target_: headstart.Driving
suggests:
  tasks: {name: vehicles, n_source: 1, n_heldout: 8}
  learner: {name: ppo}
  method: {name: advisor}
  source: {episodes: 2000, stop_after: 3}
  protocol: sequential
  eval: {episodes: 100, stop_after: 1}
  report: {metric: episodes_to_threshold}
  when:
    # Under protocol=sequential, n_envs is dropped and multiplies n_steps.
    learner=ppo:
      learner:
        {approximator: conv, scaling: bounds, share_features_extractor: true, channels: [8, 16],
         net_arch: [64], gamma: 0.95, gae_lambda: 0.9, learning_rate: 0.001, n_envs: 8, n_steps: 32,
         n_epochs: 3, batch_size: 64, vf_coef: 0.25, reward_scale: 1}
    learner=a3c:
      learner:
        {approximator: conv, scaling: bounds, channels: [8, 16], net_arch: [64], gamma: 0.95, workers: 1}
    learner=dqn:
      learner:
        {approximator: conv, scaling: bounds, channels: [8, 16], net_arch: [64], gamma: 0.95, batch_size: 32,
         n_envs: 8}
    learner=reinforce:
      learner:
        {approximator: conv, scaling: bounds, share_features_extractor: true, channels: [8, 16],
         net_arch: [64], gamma: 0.95}
    # Under the usual schedule, hundreds of episodes would pass before any could last 1,000 steps.
    method=uniform:
      method: &schedule {initial_epsilon: 0.5, decay: 0.95}
    method=advisor:
      method:
        {<<: *schedule, approximator: conv, scaling: bounds, channels: [8, 16], net_arch: [64],
         learning_rate: 0.001, gamma: 0.9}
    budget=small:
      tasks: {n_heldout: 4}
    budget=smoke:
      source: {episodes: 10}
      eval: {episodes: 5}
