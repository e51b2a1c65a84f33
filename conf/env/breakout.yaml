_target_: headstart.Breakout
suggests:
  tasks: {name: consoles, n_source: 3, n_heldout: 3}
  learner: {name: ppo}
  method: {name: options}
  source: {episodes: 2000, demonstrations: 4}
  eval: {episodes: 2000}
  when:
    learner=a3c|ppo|reinforce|dqn:
      learner: {approximator: conv, net_arch: [256], learning_rate: 0.0005}
    learner=a3c:
      learner: {gamma: 0.95, n_steps: 40}
    learner=ppo|reinforce:
      learner: {share_features_extractor: true}
    learner=dqn:
      learner: {batch_size: 32}
    env.observation=pixels learner=ppo:
      learner: {n_envs: 16, n_steps: 32, gamma: 0.95, ent_coef: 0.01}
    env.observation=pixels learner=dqn:
      learner: {n_envs: 16}
    method=options:
      method: {net_arch: [], learning_rate: 0.001, epochs: 50}
    method=random_options:
      method: {net_arch: []}
    method=advisor:
      method: {approximator: conv, learning_rate: 0.0005, samples: 2048}
    env.observation=ram learner=a3c|ppo|reinforce|dqn:
      learner: {approximator: mlp, net_arch: [64, 64]}
    env.observation=ram method=options|random_options:
      method: {net_arch: [32, 32]}
    env.observation=ram method=advisor:
      method: {approximator: mlp}
    budget=small:
      tasks: {n_source: 2}
      source: {episodes: 40, demonstrations: 6}
      eval: {episodes: 25}
    budget=small learner=a3c: {learner: {workers: 1}}
    budget=small method=options: {method: {epochs: 15, max_options: 3}}
    budget=smoke:
      env: {max_steps: 100}
      source: {episodes: 2}
      eval: {episodes: 2}
