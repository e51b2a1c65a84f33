title: "Figures 5.6, 5.7 and 5.8: an advisor for the animat"
description: >-
  The agent is REINFORCE, with episodes of 800 steps. `by position` follows the text: it sees the
  position, and trains by Algorithm 4 for 50 iterations over four tasks of 800 episodes. `advisor` has the
  shipped settings: it sees only how the animat has just moved, and trains by Algorithm 5. Sixteen of the 256 actions cancel out, which is 6.25%.
seeds: 15
shared: {env: animat, learner: reinforce, env.max_steps: 800, report.job_figures: false}
arms:
  - {arm: none, method: none}
  - {arm: uniform, method: uniform}
  - {arm: pooled, method: pooled}
  - {arm: advisor, method: advisor}
  - {arm: by position, method: advisor, method.observe_state: true, method.state_delta_window: 0,
     method.updates: 1, method.learns_biases: true, method.scaling: running, method.algorithm: reinforce,
     method.learning_rate: 0.05, method.iterations: 50, method.episodes: 800}
claims:
  - {text: The advisor improves on its source tasks., arm: advisor, quantity: gain late_total early_total,
     between: [0, 1000]}
  - {text: It beats uniform exploration on new tasks., arm: advisor, beats: uniform}
  - {text: It picks null actions less often than uniform exploration., arm: advisor, quantity: null_share,
     between: [0, 0.0625]}
  - {text: It picks them less than half as often., arm: advisor, quantity: null_share, between: [0, 0.03125]}
  - {text: "Acting alone, it falls well short (by 20) of a task's own policy.", arm: advisor,
     quantity: advisor_shortfall, between: [20, 1000]}
  - {text: "By position, it beats uniform exploration on new tasks.", arm: by position, beats: uniform}
  - {text: "By position, it picks null actions less often.", arm: by position, quantity: null_share,
     between: [0, 0.0625]}
