_target_: headstart.CartPole
suggests:
  tasks: {name: carts, n_source: 6, n_heldout: 10}
  learner: {name: ppo}
  method: {name: advisor}
  source: {episodes: 1000}
  eval: {episodes: 500}
  when:
    learner=ppo:
      learner: {net_arch: [32, 32], learning_rate: 0.003, n_steps: 128, batch_size: 64}
    # Without importance weights, the explorer's off-policy actions bias the learner's policy gradient.
    learner=ppo|reinforce method=advisor:
      method: {weighted: true, iterations: 20, episodes: 300}
    learner=ppo|reinforce method=pooled:
      method: {weighted: true, episodes: 300}
    learner=ppo|reinforce method=maml:
      method: {iterations: 40, inner_learning_rate: 0.5, learning_rate: 0.001, gae_lambda: 0.9, epochs: 2}
    learner=reinforce:
      learner: {approximator: linear, coupling: 1, learning_rate: 0.02}
    learner=dqn:
      learner:
        {reward_scale: 0.1, learning_starts: 200, target_update_interval: 25, epsilon: 0.02,
         epsilon_steps: 1000}
