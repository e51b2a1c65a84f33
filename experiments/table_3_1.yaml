title: "Table 3.1 and Figure 3.10: large state spaces"
description: >-
  DQN learns the tasks, and U-values come from its values and a model fitted to 10,000 transitions.
  Option-critic is a learner of its own, and on the maze it uses tables.
  The dissertation gives neither its reward scales nor its lifetimes' lengths here, so compare
  orderings and relative gains, not the returns themselves.
shared: {learner: dqn}
conditions:
  - {env: gridworld, tasks: new_layouts}
  - {env: animat}
  - {env: lunar_lander}
arms:
  - {arm: none, method: none}
  - {arm: macros, method: macros, method.model: fitted}
  - {arm: eigenoptions, method: eigenoptions}
  - {arm: option_critic, method: option_critic}
published:
  - {label: "Maze: primitives", where: {env.name: gridworld}, arm: none, value: -2355.44, spread: 640.54}
  - {label: "Maze: macros", where: {env.name: gridworld}, arm: macros, value: -2016.50, spread: 643.71}
  - {label: "Maze: eigenoptions", where: {env.name: gridworld}, arm: eigenoptions, value: -3444.06, spread: 459.68}
  - {label: "Maze: option-critic", where: {env.name: gridworld}, arm: option_critic, value: -2788.52, spread: 696.03}
  - {label: "Animat: primitives", where: {env.name: animat}, arm: none, value: -909.77, spread: 199.53}
  - {label: "Animat: macros", where: {env.name: animat}, arm: macros, value: -752.89, spread: 188.59}
  - {label: "Animat: eigenoptions", where: {env.name: animat}, arm: eigenoptions, value: -1432.46, spread: 64.72}
  - {label: "Animat: option-critic", where: {env.name: animat}, arm: option_critic, value: -1955.47, spread: 41.22}
  - {label: "Lunar lander: primitives", where: {env.name: lunar_lander}, arm: none, value: -314.03, spread: 44.09}
  - {label: "Lunar lander: macros", where: {env.name: lunar_lander}, arm: macros, value: -246.89, spread: 28.99}
  - {label: "Lunar lander: eigenoptions", where: {env.name: lunar_lander}, arm: eigenoptions, value: -266.43, spread: 5.22}
  - {label: "Lunar lander: option-critic", where: {env.name: lunar_lander}, arm: option_critic, value: -265.51, spread: 7.42}
claims:
  - {text: Macros learn faster than primitives., arm: macros, beats: none}
  - {text: Macros learn faster than eigenoptions., arm: macros, beats: eigenoptions}
  - {text: Macros learn faster than option-critic., arm: macros, beats: option_critic}
