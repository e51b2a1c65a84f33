title: "Why Table 3.1 does not hold"
description: >-
  Each arm changes one thing in `table_3_1`, on validation tasks. On the maze, `exact` makes macros from optimal
  policies, and `table` is tabular Q-learning with no prior. On the lander, `best 4` keeps 4 macros and not 32,
  `exploring only` bars the greedy policy from them, and `random` draws 32 of about their length. The claims are ours.
shared: {learner: dqn, eval.split: validation, baseline: false}
arms:
  - &maze {env: gridworld, tasks: new_layouts, arm: none, method: none}
  - &maze_macros {<<: *maze, arm: macros, method: macros, method.model: fitted}
  - {<<: *maze_macros, arm: exact, source.solver: exact, method.model: known}
  - {<<: *maze, arm: option_critic, method: option_critic}
  - {<<: *maze, arm: table, learner: q_learning}

  - &lander {env: lunar_lander, arm: none, method: none}
  - &lander_macros {<<: *lander, arm: macros, method: macros, method.model: fitted}
  - {<<: *lander_macros, arm: best 4, method.count: 4}
  - {<<: *lander_macros, arm: exploring only, learner.greedy_skills: false}
  - {<<: *lander, arm: random, method: random_macros, method.count: 32, method.longest: 4}
claims:
  - {text: "On the maze, poor source policies spoil the macros.", where: &on_maze {env.name: gridworld},
     arm: exact, beats: macros}
  - {text: Macros from optimal policies help DQN there., where: *on_maze, arm: exact, beats: none}
  - {text: A table with no prior beats DQN there., where: *on_maze, arm: table, beats: none}
  - {text: It beats option-critic too., where: *on_maze, arm: table, beats: option_critic}
  - {text: "On the lander, fewer macros do less harm.", where: &on_lander {env.name: lunar_lander},
     arm: best 4, beats: macros}
  - {text: So do macros that serve only for exploring., where: *on_lander, arm: exploring only, beats: macros}
  - {text: Four macros help there., where: *on_lander, arm: best 4, beats: none}
  - {text: The chosen macros beat random ones there., where: *on_lander, arm: macros, beats: random}
