# For mountain_car. Cars that cannot swing up to their goal in time are drawn again.
name: cars
vary:
  goal: {uniform: [0.3, 0.55]}
  left_speed: {uniform: [0.04, 0.08]}
  right_speed: {uniform: [0.04, 0.08]}
  power: {uniform: [0.001, 0.0025]}
