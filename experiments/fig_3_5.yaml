title: "Figure 3.5: does each stage serve a purpose?"
description: The candidates of Algorithm 1, then those ranked by U-value, then those selected for diversity.
seeds: 10
shared: {env: gridworld, tasks: new_layouts, tasks.n_heldout: 10}
arms:
  - {method: none}
  - {arm: "none, epsilon 0", method: none, learner.epsilon: 0}
  - {arm: all candidates, method: macros, method.selection: all}
  - {arm: 20 at random, method: macros, method.selection: random}
  - {arm: top 20 by U, method: macros, method.selection: top}
  - {arm: diverse, method: macros}
published:
  - {label: Candidate macros, arm: all candidates, quantity: skills, value: 500}
claims:
  - {text: Including every candidate is worse than primitives alone., arm: none, beats: all candidates}
  - {text: The top 20 by U-value beat 20 at random., arm: top 20 by U, beats: 20 at random}
  - {text: The diverse set beats the top 20., arm: diverse, beats: top 20 by U}
  - {text: The diverse set beats all candidates., arm: diverse, beats: all candidates}
  - {text: The diverse set beats primitives alone., arm: diverse, beats: none}
