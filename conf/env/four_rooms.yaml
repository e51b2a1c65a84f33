_target_: headstart.FourRooms
suggests:
  tasks: {n_source: 6, n_heldout: 24}
  learner: {name: q_learning}
  eval: {episodes: 500}
  when:
    learner=rmax env.slip=0|0.0:
      tuning:
        learner: {known_count: [null]}
    learner=rmax method=empty_model:
      learner: {optimism: 0}
    learner=q_learning:
      learner: {step_size: 1.0, epsilon: 0.005, initial_value: -50}
      source:
        episodes: 3000
        learner: {initial_value: 0}
      tuning:
        learner: {initial_value: [-90, -70, -50, -25, 0]}
    learner=q_learning method=options:
      method: {termination_increment: 0.01}
      source: {demonstrations: 1}
    learner=q_learning method=eigenoptions:
      method: {vectors: 16, gamma: 0.5, by_degree: true}
    learner=q_learning method=option_critic:
      method:
        {count: 2, termination_regularizer: 0, ent_coef: 0.1, episodes: 300, critic_learning_rate: 1,
         policy_learning_rate: 3, min_initial_probability: 0.2, initial_value: -65}
