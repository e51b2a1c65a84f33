title: "Why Figure 3.8 does not hold"
description: >-
  Each arm changes one thing in `fig_3_8`, with more seeds. `24 sources` has 24 source tasks and not 6. `repeats` are 2, 4, 8
  and 16 steps in each direction, and `stopping` ends them at a wall. The claims are ours, and no shipped setting comes from them.
seeds: 30
shared: {env: gridworld, baseline: false}
arms:
  - {method: none}
  - {method: macros}
  - {arm: "macros, 24 sources", method: macros, tasks.n_source: 24}
  - {method: random_macros}
  - &repeats {arm: repeats, method: given_macros,
     method.macros: [r*2, d*2, l*2, u*2, r*4, d*4, l*4, u*4, r*8, d*8, l*8, u*8, r*16, d*16, l*16, u*16]}
  - {<<: *repeats, arm: stopping, method.stops_when_stuck: true}
  - {method: option_critic}
  - {arm: "option_critic, 24 sources", method: option_critic, tasks.n_source: 24}
claims:
  - {text: "With these seeds, macros help.", arm: macros, beats: none}
  - {text: They beat random ones., arm: macros, beats: random_macros}
  - {text: More source tasks give better macros., arm: "macros, 24 sources", beats: macros}
  - {text: Plain repeats beat them., arm: repeats, beats: macros}
  - {text: Plain repeats help., arm: repeats, beats: none}
  - {text: Stopping at walls makes repeats better., arm: stopping, beats: repeats}
  - {text: More source tasks give option-critic better options., arm: "option_critic, 24 sources", beats: option_critic}
