title: "Table 4.1: the equations against Monte Carlo"
description: >-
  Each seed has a 7-state chain with a slip of its own, four untrained options, a random policy over
  them, and one trajectory of at most five steps. The dissertation's trajectories are not given, so its
  table is summed up by the mean gap between its columns. Nothing is learned here.
seeds: 10
shared:
  env: chain
  tasks: random
  env.length: 7
  env.max_steps: 5
  tasks.vary.slip: {uniform: [0.0, 0.4]}
  tasks.n_source: 1
  tasks.n_heldout: 1
  eval.episodes: 10
  baseline: false
arms:
  - {method: random_options}
tables: [exact_and_sampled]
published:
  - {label: "Mean relative gap in Pr(h)", arm: random_options, quantity: relative_gap probability probability,
     value: 0.030}
  - {label: "Mean relative gap in terminations: sampled over whole trajectories, against (4.2)",
     arm: random_options, quantity: relative_gap whole so_far, value: 0.063}
claims:
  - {text: The exact probability agrees with Monte Carlo., arm: random_options,
     quantity: standard_errors_apart probability probability, between: [0, 2]}
  - {text: The terminations of (4.2) agree with Monte Carlo over whole trajectories., arm: random_options,
     quantity: standard_errors_apart whole so_far, between: [0, 2]}
  - {text: They agree with Monte Carlo over the history so far (not claimed in the dissertation)., arm: random_options,
     quantity: standard_errors_apart so_far so_far, between: [0, 2]}
  - {text: Monte Carlo over whole trajectories agrees with its own exact value (not claimed in the dissertation).,
     arm: random_options, quantity: standard_errors_apart whole whole, between: [0, 2]}
