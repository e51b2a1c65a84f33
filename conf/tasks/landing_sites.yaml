# For lunar_lander: each task has its own pad, ground and engines.
name: landing_sites
vary:
  pad_x: {uniform: [-3, 3]}
  pad_height: {uniform: [2, 5]}
  pad_width: {uniform: [3, 6]}
  terrain: {integers: [0, 1000000]}
  thrust: {uniform: [0.85, 1.3]}
