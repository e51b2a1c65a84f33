_target_: headstart.ContinuousCartPole
suggests:
  tasks: {name: carts, n_source: 6, n_heldout: 10}
  learner: {name: ppo}
  method: {name: advisor}
  source: {episodes: 1000}
  eval: {episodes: 500}
  when:
    learner=ppo:
      learner: {net_arch: [32, 32], learning_rate: 0.001, batch_size: 64, gae_lambda: 0.98}
    # Without importance weights, the explorer's off-policy actions bias the learner's policy gradient.
    learner=ppo|reinforce method=advisor:
      method: {weighted: true, iterations: 20, episodes: 150}
    learner=ppo|reinforce method=pooled:
      method: {weighted: true, episodes: 300, learning_rate_scale: 0.1}
    learner=reinforce:
      learner: {approximator: linear, coupling: 1, learning_rate: 0.01}
    learner=dpg:
      learner:
        net_arch: [32, 32]
        scaling: bounds
        critic_learning_rate_scale: 10
        reward_scale: 0.1
        learning_starts: 200
        tau: 0.2
        action_noise_std: 0.6
        preactivation_l2_coef: 0.01
