# For ant: the torso and the legs are up to a quarter larger or smaller.
name: ants
vary:
  torso: {uniform: [0.75, 1.25]}
  thigh: {uniform: [0.75, 1.25]}
  shin: {uniform: [0.75, 1.25]}
