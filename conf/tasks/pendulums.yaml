# For pendulum. The strongest torque cannot lift any of these rods without swinging it.
name: pendulums
vary:
  gravity: {uniform: [8, 12]}
  mass: {uniform: [0.8, 1.2]}
  length: {uniform: [0.8, 1.2]}
