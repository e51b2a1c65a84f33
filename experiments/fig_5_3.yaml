title: "Figures 5.3, 5.4 and 5.5: an advisor for pole balancing"
description: >-
  The agent is REINFORCE on four Fourier terms. `lifetime` is Algorithm 4 on the lifetime's return (5.1), for
  500 iterations over six tasks of 1,000 episodes. It adds a baseline to the dissertation, which also stands in for
  distant episodes, and the agent corrects for the advisor's actions. `advisor` has the shipped settings, which
  credit one episode.
seeds: 15
shared: {env: cartpole, learner: reinforce, learner.order: 1, report.job_figures: false}
arms:
  - {arm: none, method: none}
  - {arm: none (12 terms), method: none, learner.order: 3}
  - {arm: uniform, method: uniform}
  - {arm: pooled, method: pooled}
  - {arm: advisor, method: advisor}
  - {arm: lifetime, method: advisor, method.credit: lifetime, method.iterations: 500, method.episodes: 1000,
     method.learning_rate: 0.02}
published:
  - {label: "Total return, first 50 iterations", arm: lifetime, quantity: detail early_total, value: 25283}
  - {label: "Total return, last 50 iterations", arm: lifetime, quantity: detail late_total, value: 30552}
  - {label: "Gain over uniform exploration: lifetime", arm: lifetime, quantity: gain late_total uniform_total,
     value: 0.3}
  - {label: "Gain over uniform exploration: advisor", arm: advisor, quantity: gain late_total uniform_total,
     value: 0.3}
claims:
  - {text: "Trained on the lifetime's return, the advisor improves.", arm: lifetime,
     quantity: gain late_total early_total, between: [0, 1000]}
  - {text: It then beats uniform exploration on new tasks., arm: lifetime, beats: uniform}
  - {text: "With credit over one episode, the advisor improves.", arm: advisor,
     quantity: gain late_total early_total, between: [0, 1000]}
  - {text: That advisor beats uniform exploration on new tasks., arm: advisor, beats: uniform}
  - {text: "Acting alone, it falls well short (by 20) of a task's own policy.", arm: advisor,
     quantity: advisor_shortfall, between: [20, 200]}
  - {text: It beats a pooled policy as an explorer (not claimed in the dissertation)., arm: advisor, beats: pooled}
