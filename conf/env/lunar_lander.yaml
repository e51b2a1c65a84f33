_target_: headstart.LunarLander
suggests:
  tasks: {name: landing_sites, n_source: 4, n_heldout: 10}
  learner: {name: dqn}
  source: {episodes: 400}
  eval: {episodes: 300}
  when:
    learner=dqn:
      # The features are already of about unit size, and their stated bounds are far wider.
      learner: {scaling: none, huber_delta: null, reward_scale: 0.1, train_freq: 2, epsilon: 0.02}
    learner=dqn method=macros:
      method: {delta: 1, count: 32}
    learner=dqn method=eigenoptions:
      method: {min_termination_probability: 0.3}
    learner=dqn method=option_critic:
      method:
        {episodes: 100, count: 8, epsilon: 0, ent_coef: 0.1, keep_values: true, n_steps: 256,
         reward_scale: 0.01}
    budget=small:
      tasks: {n_source: 2, n_heldout: 3}
      source: {episodes: 300}
      eval: {episodes: 200}
