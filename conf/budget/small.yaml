# Minutes on two cores, and still enough to see learning.
name: small
seeds: 3
at_most:
  tasks: {n_source: 6, n_heldout: 5, n_validation: 3}
  source: {steps: 100000}
  eval: {episodes: 500, steps: 100000}
  tuning: {trials: 8}
