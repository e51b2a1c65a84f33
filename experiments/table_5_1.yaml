title: "Table 5.1: the advisor against MAML"
description: >-
  The mean return over the last 50 episodes on held-out tasks. The published spread is a standard deviation
  over five repeats. The dissertation's bodies and learners differ from ours, so compare orderings and
  relative gains. `pooled` starts PPO from one policy that was trained on all the source tasks.
shared: {eval.window: 50, report.metric: final_return, baseline: false}
arms:
  - &r {env: cartpole, arm: REINFORCE, learner: reinforce, method: none}
  - &r_advisor {env: cartpole, arm: REINFORCE + advisor, learner: reinforce, method: advisor}
  - &ppo {env: cartpole, arm: PPO, learner: ppo, method: none}
  - &ppo_advisor {env: cartpole, arm: PPO + advisor, learner: ppo, method: advisor}
  - &maml {env: cartpole, arm: MAML, learner: ppo, method: maml}
  - &pooled {env: cartpole, arm: pooled, learner: ppo, method: pooled, method.use: start}
  - {<<: *r, env: animat, env.max_steps: 800}
  - {<<: *r_advisor, env: animat, env.max_steps: 800}
  - {<<: *ppo, env: animat, env.max_steps: 800}
  - {<<: *ppo_advisor, env: animat, env.max_steps: 800}
  - {<<: *maml, env: animat, env.max_steps: 800}
  - {<<: *pooled, env: animat, env.max_steps: 800}
  - {<<: *ppo, env: cartpole_continuous}
  - {<<: *ppo_advisor, env: cartpole_continuous}
  - {<<: *maml, env: cartpole_continuous}
  - {<<: *pooled, env: cartpole_continuous}
  - {<<: *ppo, env: hopper}
  - {<<: *ppo_advisor, env: hopper}
  - {<<: *maml, env: hopper}
  - {<<: *pooled, env: hopper}
  - {<<: *ppo, env: ant}
  - {<<: *ppo_advisor, env: ant}
  - {<<: *maml, env: ant}
  - {<<: *pooled, env: ant}
published:
  - {label: "Pole balancing (discrete): REINFORCE", where: {env.name: cartpole},
     arm: REINFORCE, metric: final_return, value: 20.32, spread: 3.15}
  - {label: "Pole balancing (discrete): REINFORCE + advisor", where: {env.name: cartpole},
     arm: REINFORCE + advisor, metric: final_return, value: 28.52, spread: 7.6}
  - {label: "Pole balancing (discrete): PPO", where: {env.name: cartpole},
     arm: PPO, metric: final_return, value: 27.87, spread: 6.17}
  - {label: "Pole balancing (discrete): PPO + advisor", where: {env.name: cartpole},
     arm: PPO + advisor, metric: final_return, value: 46.29, spread: 6.30}
  - {label: "Pole balancing (discrete): MAML", where: {env.name: cartpole},
     arm: MAML, metric: final_return, value: 39.29, spread: 5.74}
  - {label: "Animat: REINFORCE", where: {env.name: animat},
     arm: REINFORCE, metric: final_return, value: -779.62, spread: 110.28}
  - {label: "Animat: REINFORCE + advisor", where: {env.name: animat},
     arm: REINFORCE + advisor, metric: final_return, value: -387.27, spread: 162.33}
  - {label: "Animat: PPO", where: {env.name: animat},
     arm: PPO, metric: final_return, value: -751.40, spread: 68.73}
  - {label: "Animat: PPO + advisor", where: {env.name: animat},
     arm: PPO + advisor, metric: final_return, value: -631.97, spread: 155.5}
  - {label: "Animat: MAML", where: {env.name: animat},
     arm: MAML, metric: final_return, value: -669.93, spread: 92.32}
  - {label: "Pole balancing (continuous): PPO", where: {env.name: cartpole_continuous},
     arm: PPO, metric: final_return, value: 29.95, spread: 7.90}
  - {label: "Pole balancing (continuous): PPO + advisor", where: {env.name: cartpole_continuous},
     arm: PPO + advisor, metric: final_return, value: 438.13, spread: 35.54}
  - {label: "Pole balancing (continuous): MAML", where: {env.name: cartpole_continuous},
     arm: MAML, metric: final_return, value: 267.76, spread: 163.05}
  - {label: "Hopper: PPO", where: {env.name: hopper},
     arm: PPO, metric: final_return, value: 13.82, spread: 10.53}
  - {label: "Hopper: PPO + advisor", where: {env.name: hopper},
     arm: PPO + advisor, metric: final_return, value: 164.43, spread: 48.54}
  - {label: "Hopper: MAML", where: {env.name: hopper},
     arm: MAML, metric: final_return, value: 39.41, spread: 7.95}
  - {label: "Ant: PPO", where: {env.name: ant},
     arm: PPO, metric: final_return, value: -42.75, spread: 24.35}
  - {label: "Ant: PPO + advisor", where: {env.name: ant},
     arm: PPO + advisor, metric: final_return, value: 83.76, spread: 20.41}
  - {label: "Ant: MAML", where: {env.name: ant},
     arm: MAML, metric: final_return, value: 113.33, spread: 64.48}
claims:
  - {text: The advisor improves PPO., arm: PPO + advisor, beats: PPO, metric: final_return}
  - {text: MAML improves PPO., arm: MAML, beats: PPO, metric: final_return}
  - {text: "The advisor improves REINFORCE on cartpole.", where: {env.name: cartpole}, arm: REINFORCE + advisor,
     beats: REINFORCE, metric: final_return}
  - {text: "The advisor improves REINFORCE on animat.", where: {env.name: animat}, arm: REINFORCE + advisor,
     beats: REINFORCE, metric: final_return}
  - {text: "PPO with the advisor beats MAML on cartpole.", where: {env.name: cartpole},
     arm: PPO + advisor, beats: MAML, metric: final_return}
  - {text: "PPO with the advisor beats MAML on cartpole_continuous.", where: {env.name: cartpole_continuous},
     arm: PPO + advisor, beats: MAML, metric: final_return}
  - {text: "PPO with the advisor beats MAML on hopper.", where: {env.name: hopper},
     arm: PPO + advisor, beats: MAML, metric: final_return}
  - {text: MAML beats the pooled start (not claimed in the dissertation)., arm: MAML, beats: pooled}
