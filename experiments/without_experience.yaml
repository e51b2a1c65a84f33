title: "How much of the gain on the grids needs experience?"
description: >-
  The leaderboard's three grid families, with its seeds and tuning. `repeats` uses no source task: it has 2, 4, 8, 16 and 32 steps in
  each direction, which stop when stuck. That is the kind of set that `macros_search` tends to find. The claims are ours.
seeds: 10
shared: {report.metric: regret_share, report.job_figures: false,
         tune: true, tuning.trials: 3, tuning.refit: false, tuning.only: [learner.initial_value]}
conditions:
  - {env: gridworld, tasks: new_layouts, tuning.learner.initial_value: [-70, -50, -25]}
  - {env: dragon_age, tuning.learner.initial_value: [-700, -500, -300]}
  - {env: four_rooms, tuning.learner.initial_value: [-70, -50, -25]}
arms:
  - {method: macros_search}
  - {arm: repeats, method: repeat_macros}
claims:
  - {text: Repeats help without any experience., arm: repeats, beats: none, metric: regret_share}
  - {text: Searching on source tasks does better., arm: macros_search, beats: repeats, metric: regret_share}
