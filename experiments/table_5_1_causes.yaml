title: "Why Table 5.1 does not hold"
description: >-
  Where the advisor lowered PPO's final return in `table_5_1`. Under `brief`, its share of the actions falls by 10% an episode, to
  nothing. The claims are ours, and no shipped setting comes from them.
shared: {learner: ppo, eval.window: 50, report.metric: final_return, baseline: false}
conditions: [{env: cartpole_continuous}, {env: hopper}, {env: ant}]
arms:
  - {method: none}
  - {method: uniform}
  - {method: advisor}
  - {arm: brief, method: advisor, method.decay: 0.9, method.min_epsilon: 0}
claims:
  - {text: The dissertation's schedule lowers the final return., arm: brief, beats: advisor, metric: final_return}
  - {text: The advisor explores better than uniform actions., arm: advisor, beats: uniform, metric: final_return}
  - {text: A brief advisor improves PPO., arm: brief, beats: none, metric: final_return}
