title: "Why the animat's advisor does not beat uniform exploration"
description: >-
  Each arm changes one thing in `fig_5_6`. `24 sources` has 24 source tasks and not 4. Under `brief`, the explorer's share falls by
  5% an episode, to nothing. The claims are ours, and no shipped setting comes from them.
seeds: 15
shared: {env: animat, learner: reinforce, env.max_steps: 800, baseline: false}
arms:
  - {method: none}
  - {method: uniform}
  - {method: advisor}
  - {arm: "advisor, 24 sources", method: advisor, tasks.n_source: 24, method.tasks_at_once: 4}
  - &brief {arm: "uniform, brief", method: uniform, method.decay: 0.95, method.min_epsilon: 0}
  - {<<: *brief, arm: "advisor, brief", method: advisor}
claims:
  - {text: More source tasks give a better advisor., arm: "advisor, 24 sources", beats: advisor}
  - {text: That advisor beats uniform exploration., arm: "advisor, 24 sources", beats: uniform}
  - {text: The dissertation's schedule holds uniform exploration back., arm: "uniform, brief", beats: uniform}
  - {text: It holds the advisor back., arm: "advisor, brief", beats: advisor}
  - {text: A brief advisor beats brief uniform exploration., arm: "advisor, brief", beats: "uniform, brief"}
  - {text: It beats no explorer., arm: "advisor, brief", beats: none}
