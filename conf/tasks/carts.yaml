# For pole balancing: the span of the dissertation's tasks. Those that cannot be balanced are drawn again.
name: carts
vary:
  force: {uniform: [2, 20]}
  half_length: {uniform: [0.2, 1.2]}
  cart_mass: {uniform: [0.2, 5]}
  pole_mass: {uniform: [0.1, 1]}
