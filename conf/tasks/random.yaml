# The environment draws whatever its settings leave open, such as the start and the goal.
name: random
