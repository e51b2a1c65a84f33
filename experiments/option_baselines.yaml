title: "Eigenoptions and option-critic, as their own papers test them"
description: >-
  On the classic 13 x 13 four rooms. First, the steps that uniformly random choices take from one random
  state to another. Second, Q-learning whose exploration alone uses eigenoptions. Third, option-critic after
  its goal has moved, with its authors' rates, beside the same learner with one option, which is a flat
  actor-critic. Values that start at -1 / (1 - gamma) stand for their reward at the goal only.
shared: {env: four_rooms, env.size: 13, baseline: false}
arms:
  - &walk {arm: none, method: none, env.max_steps: 20000, eval.episodes: 50, learner.epsilon: 1}
  - &few {<<: *walk, arm: 4 eigenoptions, method: eigenoptions, method.vectors: 2, method.gamma: 0.9,
          method.by_degree: false, method.min_termination_probability: 0}
  - {<<: *few, arm: 64 eigenoptions, method.vectors: 32}

  - &learn {arm: none, method: none, env.max_steps: 100, eval.episodes: 250, learner.epsilon: 0.1,
            learner.step_size: 0.1, learner.gamma: 0.9, learner.initial_value: -10}
  - {<<: [*learn, *few], arm: 64 eigenoptions, method: eigenoptions, method.vectors: 32,
     learner.greedy_skills: false}

  - &critic {arm: actor-critic, method: option_critic, method.count: 1, env.max_steps: 1000, env.slip: 0.444,
             env.goal_reward: 0, tasks.n_source: 1, eval.episodes: 1000, method.episodes: 1000,
             method.keep_values: true, method.initial_value: -100, method.critic_learning_rate: 0.5,
             method.policy_learning_rate: 0.25, method.termination_learning_rate: 0.0025,
             method.baseline: false, method.epsilon: 0.01, method.ent_coef: 0,
             method.termination_regularizer: 0, method.min_initial_probability: 1.0e-12}
  - {<<: *critic, arm: 4 options, method.count: 4}
  - {<<: *critic, arm: 8 options, method.count: 8}
claims:
  - {text: A few eigenoptions slow a random walk down., where: {env.max_steps: 20000}, arm: none,
     beats: 4 eigenoptions, quantity: mean_return}
  - {text: Many speed it up., where: {env.max_steps: 20000}, arm: 64 eigenoptions, beats: none,
     quantity: mean_return}
  - {text: Exploring with many gains reward sooner., where: {env.max_steps: 100}, arm: 64 eigenoptions, beats: none}
  - {text: "After the goal moves, 4 options recover faster than a flat actor-critic.",
     where: {env.max_steps: 1000}, arm: 4 options, beats: actor-critic}
  - {text: So do 8., where: {env.max_steps: 1000}, arm: 8 options, beats: actor-critic}
