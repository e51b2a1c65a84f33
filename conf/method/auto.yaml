_target_: headstart.Auto
suggests:
  # Candidates are screened in order, so those that are cheap or likely to suffice come first.
  method: {candidates: [fine_tune, ez_greedy, macros_huffman, macros_bpe]}
  tuning:
    method:
      z_threshold: [1.0, 1.5, 2.5]
  when:
    learner=q_learning:
      method:
        candidates:
          [model, macros_search, max_q_init, fine_tune, macros_huffman, macros_bpe, eigenoptions, ez_greedy]
        lifetimes: 24
    learner=rmax:
      method: {candidates: [model, max_q_init, empty_model]}
    learner=ppo|reinforce:
      method: {candidates: [fine_tune, maml, advisor, macros_search, ez_greedy]}
    budget=smoke:
      method: {lifetimes: 2}
