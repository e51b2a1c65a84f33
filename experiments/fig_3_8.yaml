title: "Figures 3.4, 3.8 and 3.9: one 60 x 60 maze"
description: Six source tasks and twenty held-out ones, which differ in their start and goal.
shared: {env: gridworld}
arms:
  - {method: none}
  - {arm: "none, epsilon 0", method: none, learner.epsilon: 0}
  - {method: macros}
  - {method: eigenoptions}
  - {method: option_critic}
figures: [end_states, random_paths]
claims:
  - {text: Macros learn faster than primitives., arm: macros, beats: none}
  - {text: Eigenoptions learn faster than primitives., arm: eigenoptions, beats: none}
  - {text: Option-critic learns faster than primitives., arm: option_critic, beats: none}
  - {text: Macros are comparable to eigenoptions (within 25)., arm: macros, beats: eigenoptions, between: [-25, 25]}
  - {text: Macros are comparable to option-critic (within 25)., arm: macros, beats: option_critic, between: [-25, 25]}
  - {text: Random choices cover more of the maze with macros., arm: macros, beats: none, quantity: cells_visited}
