_target_: headstart.Pendulum
suggests:
  tasks: {name: pendulums, n_source: 6, n_heldout: 10}
  learner: {name: ppo}
  source: {episodes: 1000}
  eval: {episodes: 500}
  when:
    learner=ppo:
      learner: {gamma: 0.9, activation_fn: relu}
    learner=sac:
      learner: {net_arch: [64, 64], batch_size: 100, learning_rate: 0.001}
