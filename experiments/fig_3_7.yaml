title: "Figure 3.7: the chain"
description: >-
  Macros from four 10-state chains, on twenty 50-state chains. The dissertation's learner settles for the
  near end, which is what a learner does if it starts from values of 0. `none, best settings` starts
  from optimistic values instead.
shared: {env: chain}
arms:
  - {arm: none, method: none, learner.initial_value: 0, learner.epsilon: 0.1, learner.step_size: 0.5, baseline: false}
  - {arm: macros, method: macros, learner.initial_value: 0, learner.epsilon: 0.1, learner.step_size: 0.5, baseline: false}
  - {arm: "none, best settings", method: none}
claims:
  - {text: Macros learn faster than primitives., arm: macros, beats: none}
  - {text: Macros end with a better policy than primitives., arm: macros, beats: none, metric: final_return}
  - {text: Primitives alone mostly settle for the near end., arm: none, metric: final_return, between: [-1000, 500]}
  - {text: Macros also beat primitives at their best settings (not claimed in the dissertation)., arm: macros, beats: "none, best settings"}
