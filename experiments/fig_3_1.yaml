title: "Figures 3.1 and 3.2: macros can help or hinder"
description: >-
  An open 11 x 11 grid with four given skills that go to the edge, after McGovern and Sutton (1998).
  The goal is at the top or in the centre, and tasks differ in their start. Values start at
  -1 / (1 - gamma), which is the same as 0 with a reward at the goal only, so that exploration is
  a random walk. `none, best settings` has the settings that serve the grid best.
shared:
  env: gridworld
  env.size: 11
  env.walls: 0
  env.slip: 0.25
  eval.episodes: 100
  baseline: false
conditions:
  - {env.goal: [5, 0]}
  - {env.goal: [5, 5]}
arms:
  - &text {arm: none, method: none, learner.gamma: 0.9, learner.initial_value: -10, learner.step_size: 0.05,
           learner.epsilon: 0.1}
  - {<<: *text, arm: skills, method: edge_skills}
  - {arm: "none, best settings", method: none, tune: true}
figures: [visits]
claims:
  - {text: Skills speed up learning when the goal is at the top., where: {env.goal: [5, 0]}, arm: skills, beats: none}
  - {text: Skills hinder learning when the goal is in the centre., where: {env.goal: [5, 5]}, arm: none, beats: skills}
  - {text: Primitives visit states about uniformly (33% of them are on the edge)., where: {env.goal: [5, 5]},
     arm: none, quantity: edge_share, between: [0.3, 0.36]}
  - {text: Skills bias visits towards the edge., where: {env.goal: [5, 5]}, arm: skills, beats: none,
     quantity: edge_share}
