_target_: headstart.Pooled
suggests:
  tuning:
    method:
      learning_rate_scale: [0.1, 0.3, 1.0, 3.0]
      episodes: [30, 100, 300, 1000]
  when:
    budget=smoke:
      method: {episodes: null}
