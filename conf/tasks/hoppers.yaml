# For hopper: each part is up to a quarter longer or shorter.
name: hoppers
vary:
  torso: {uniform: [0.75, 1.25]}
  thigh: {uniform: [0.75, 1.25]}
  shin: {uniform: [0.75, 1.25]}
  foot: {uniform: [0.75, 1.25]}
