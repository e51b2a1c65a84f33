_target_: headstart.Ant
suggests:
  tasks: {name: ants, n_source: 3, n_heldout: 5}
  learner: {name: ppo}
  method: {name: advisor}
  source: {episodes: 500}
  eval: {episodes: 500}
  when:
    learner=ppo:
      # The control cost is so high that, with a large initial_std, the policy learns to terminate early.
      learner:
        {gamma: 0.98, gae_lambda: 0.9, learning_rate: 0.0003, n_steps: 1024, n_epochs: 10, initial_std: 0.2}
    learner=ppo method=advisor:
      method: {weighted: true, initial_std: 0.2, learning_rate: 0.0003, updates: 30, iterations: 20}
    learner=ppo method=pooled:
      method: {weighted: true, learning_rate_scale: 0.3}
    learner=ppo method=maml:
      method: {episodes: 2}
    budget=small:
      tasks: {n_heldout: 3}
      source: {episodes: 40}
      eval: {episodes: 60}
    budget=small method=advisor: {method: {iterations: 2}}
    budget=small method=maml: {method: {iterations: 10}}
    budget=smoke:
      source: {episodes: 4}
      eval: {episodes: 4}
