_target_: headstart.Hopper
suggests:
  tasks: {name: hoppers, n_source: 3, n_heldout: 5}
  learner: {name: ppo}
  method: {name: advisor}
  source: {episodes: 500}
  eval: {episodes: 500}
  when:
    learner=ppo:
      learner:
        {gamma: 0.995, gae_lambda: 0.98, learning_rate: 0.0005, critic_learning_rate_scale: 3, n_epochs: 10,
         batch_size: 64, initial_std: 0.3}
    learner=ppo method=advisor:
      method: {weighted: true, initial_std: 0.3, learning_rate: 0.02, updates: 30, iterations: 20}
    learner=ppo method=pooled:
      method: {weighted: true, learning_rate_scale: 0.3}
    learner=ppo method=maml:
      method: {episodes: 4, gae_lambda: 1, epochs: 2}
    budget=small:
      tasks: {n_heldout: 3}
      source: {episodes: 120}
      eval: {episodes: 150}
    budget=small method=advisor: {method: {iterations: 2}}
    budget=small method=maml: {method: {iterations: 25}}
