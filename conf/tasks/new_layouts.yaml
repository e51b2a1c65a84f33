# For gridworld: every task has a layout of its own.
name: new_layouts
vary:
  layout: {integers: [0, 2147483647]}
