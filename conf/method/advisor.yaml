_target_: headstart.Advisor
suggests:
  tuning:
    method:
      algorithm: [reinforce, ppo]
      learning_rate: [0.001, 0.003, 0.01, 0.03]
      net_arch: [[], [32, 32]]
      ent_coef: [0.0, 0.01, 0.1]
  when:
    budget=small:
      method: {iterations: 10}
    budget=smoke:
      method: {iterations: 2, episodes: null}
