_target_: headstart.Animat
suggests:
  tasks: {n_source: 4, n_heldout: 10}
  learner: {name: dqn}
  source: {episodes: 800}
  eval: {episodes: 500}
  when:
    learner=dqn:
      learner: {gamma: 0.85, huber_delta: null, reward_scale: 0.1, train_freq: 2}
      tuning:
        learner: {gamma: [0.8, 0.85, 0.9, 0.95]}
    learner=dqn method=macros:
      method: {delta: 1, count: 32}
    learner=dqn method=option_critic:
      method: {episodes: 100, termination_regularizer: 0, ent_coef: 0.1, n_steps: 16, reward_scale: 0.01}
    learner=ppo:
      learner:
        {approximator: linear, scaling: bounds, gamma: 0.97, learning_rate: 0.01, n_steps: 128, epsilon: 0.02}
    # Without importance weights, the explorer's off-policy actions bias the learner's policy gradient.
    learner=ppo|reinforce method=advisor:
      # With observe_state or learns_biases, the advisor would overfit to the four source tasks' goals.
      method:
        {weighted: true, observe_state: false, state_delta_window: 2, learns_biases: false, scaling: none,
         algorithm: ppo, gamma: 0.97, gae_lambda: 0.5, learning_rate: 0.02, updates: 4, iterations: 30,
         episodes: 50}
    learner=ppo|reinforce method=ez_greedy:
      method: {exponent: 1.5, longest: 20}
    learner=ppo|reinforce method=uniform:
      method: {weighted: true}
    learner=ppo|reinforce method=pooled:
      method: {weighted: true, episodes: 300, learning_rate_scale: 0.1}
    learner=ppo|reinforce method=maml:
      method:
        {iterations: 30, episodes: 4, samples: 1024, inner_learning_rate: 0.5, learning_rate: 0.001,
         gae_lambda: 1, epochs: 2}
    learner=reinforce:
      learner:
        {approximator: linear, order: 5, scaling: bounds, gamma: 0.97, learning_rate: 0.02, n_steps: 100,
         epsilon: 0.02}
    budget=small:
      source: {episodes: 300}
      eval: {episodes: 200}
    budget=small method=advisor: {method: {iterations: 20}}
    budget=small method=maml: {method: {iterations: 20}}
    budget=smoke:
      source: {episodes: 10}
      eval: {episodes: 5}
