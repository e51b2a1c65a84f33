_target_: headstart.SearchedMacros
suggests:
  tuning:
    method:
      z_threshold: [1.0, 1.5, 2.5]
      longest: [16, 128]
  when:
    learner=q_learning:
      method: {steps: 200000000}
    budget=small:
      method: {steps: 3000000}
    budget=small learner=q_learning: {method: {steps: 100000000}}
    budget=smoke:
      method: {steps: 20000, episodes: 2}
    budget=smoke learner=q_learning: {method: {steps: 5000000, episodes: null}}
