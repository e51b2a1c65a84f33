title: "Leaderboard: every family that runs in minutes"
description: >-
  Each method's regret as a share of that of the learner alone and of the best source-free control, with its cost. Methods that go by a state's
  position are left out where every task has another map. In the scrambled mazes, transfer is built to hurt.
  Every arm, `none` too, tries three values of one learner setting on validation tasks.
seeds: 10
shared: {report.metric: regret_share, report.job_figures: false,
         tune: true, tuning.trials: 3, tuning.refit: false, tuning.only: [learner.initial_value]}
arms:
  - &grid {env: gridworld, tasks: new_layouts, arm: auto, method: auto,
           tuning.learner.initial_value: [-70, -50, -25]}
  - {<<: *grid, arm: repeat_macros, method: repeat_macros, control: true}
  - {env: gridworld, tasks: new_layouts, learner: rmax, arm: model, method: model, baseline: false,
     tuning.only: [learner.optimism, learner.known_count]}
  - {<<: *grid, arm: random_macros, method: random_macros}
  - {<<: *grid, arm: ez_greedy, method: ez_greedy}
  - {<<: *grid, arm: macros, method: macros}
  - {<<: *grid, arm: macros_huffman, method: macros_huffman}
  - {<<: *grid, arm: macros_lzw, method: macros_lzw}
  - {<<: *grid, arm: macros_bpe, method: macros_bpe}
  - {<<: *grid, arm: macros_search, method: macros_search}
  - &dragon {env: dragon_age, arm: auto, method: auto, tuning.learner.initial_value: [-700, -500, -300]}
  - {<<: *dragon, arm: repeat_macros, method: repeat_macros, control: true}
  - {env: dragon_age, learner: rmax, arm: model, method: model, baseline: false,
     tuning.only: [learner.optimism, learner.known_count]}
  - {<<: *dragon, arm: random_macros, method: random_macros}
  - {<<: *dragon, arm: ez_greedy, method: ez_greedy}
  - {<<: *dragon, arm: macros, method: macros}
  - {<<: *dragon, arm: macros_huffman, method: macros_huffman}
  - {<<: *dragon, arm: macros_lzw, method: macros_lzw}
  - {<<: *dragon, arm: macros_bpe, method: macros_bpe}
  - {<<: *dragon, arm: macros_search, method: macros_search}
  - &rooms {env: four_rooms, arm: auto, method: auto, tuning.learner.initial_value: [-70, -50, -25]}
  - {<<: *rooms, arm: repeat_macros, method: repeat_macros, control: true}
  - {env: four_rooms, learner: rmax, arm: model, method: model, baseline: false,
     tuning.only: [learner.optimism, learner.known_count]}
  - {<<: *rooms, arm: max_q_init, method: max_q_init}
  - {<<: *rooms, arm: random_macros, method: random_macros}
  - {<<: *rooms, arm: ez_greedy, method: ez_greedy}
  - {<<: *rooms, arm: macros, method: macros}
  - {<<: *rooms, arm: macros_huffman, method: macros_huffman}
  - {<<: *rooms, arm: macros_lzw, method: macros_lzw}
  - {<<: *rooms, arm: macros_bpe, method: macros_bpe}
  - {<<: *rooms, arm: macros_search, method: macros_search}
  - {<<: *rooms, arm: options, method: options}
  - {<<: *rooms, arm: options_mdl, method: options_mdl}
  - {<<: *rooms, arm: eigenoptions, method: eigenoptions}
  - {<<: *rooms, arm: option_critic, method: option_critic,
     tuning.only: [learner.initial_value, method.initial_value], tuning.method.initial_value: [-75, -65, -50]}
  - {<<: *rooms, arm: uniform, method: uniform}
  - {<<: *rooms, arm: advisor, method: advisor}
  - {<<: *rooms, arm: pooled start, method: pooled, method.use: start}
  - {<<: *rooms, arm: options_mdl + advisor, method: combined, learner.option_updates: windows,
     method.parts: [options_mdl, {name: advisor, iterations: 10, episodes: 200, initial_epsilon: 0.05,
                                  min_epsilon: 0.005}]}
  - &pole {env: cartpole, learner: reinforce, arm: auto, method: auto,
           tuning.only: [learner.learning_rate], tuning.learner.learning_rate: [0.01, 0.02, 0.04]}
  - {<<: *pole, arm: repeat_macros, method: repeat_macros, control: true}
  - {<<: *pole, arm: random_macros, method: random_macros}
  - {<<: *pole, arm: ez_greedy, method: ez_greedy}
  - {<<: *pole, arm: macros_huffman, method: macros_huffman}
  - {<<: *pole, arm: macros_lzw, method: macros_lzw}
  - {<<: *pole, arm: macros_bpe, method: macros_bpe}
  - {<<: *pole, arm: macros_search, method: macros_search}
  - {<<: *pole, arm: options, method: options}
  - {<<: *pole, arm: options_mdl, method: options_mdl}
  - {<<: *pole, arm: eigenoptions, method: eigenoptions}
  - {<<: *pole, arm: option_critic, method: option_critic,
     tuning.only: [learner.learning_rate, method.learning_rate],
     tuning.method.learning_rate: [0.0003, 0.001, 0.003]}
  - {<<: *pole, arm: uniform, method: uniform}
  - {<<: *pole, arm: advisor, method: advisor}
  - {<<: *pole, arm: "advisor, learns when", method: advisor, method.learns_when: true,
     method.observe_episode_index: true}
  - {<<: *pole, arm: maml, method: maml}
  - {<<: *pole, arm: pooled, method: pooled}
  - {<<: *pole, arm: pooled start, method: pooled, method.use: start}
  - &animat {env: animat, learner: reinforce, env.max_steps: 800, arm: auto, method: auto,
             tuning.only: [learner.learning_rate], tuning.learner.learning_rate: [0.013, 0.02, 0.03]}
  - {<<: *animat, arm: repeat_macros, method: repeat_macros, control: true}
  - {<<: *animat, arm: random_macros, method: random_macros}
  - {<<: *animat, arm: ez_greedy, method: ez_greedy}
  - {<<: *animat, arm: macros_huffman, method: macros_huffman}
  - {<<: *animat, arm: macros_lzw, method: macros_lzw}
  - {<<: *animat, arm: macros_bpe, method: macros_bpe}
  - {<<: *animat, arm: macros_search, method: macros_search}
  - {<<: *animat, arm: options, method: options}
  - {<<: *animat, arm: options_mdl, method: options_mdl}
  - {<<: *animat, arm: eigenoptions, method: eigenoptions}
  - {<<: *animat, arm: uniform, method: uniform}
  - {<<: *animat, arm: advisor, method: advisor}
  - {<<: *animat, arm: maml, method: maml}
  - {<<: *animat, arm: pooled, method: pooled}
  - {<<: *animat, arm: pooled start, method: pooled, method.use: start}
  - &hurts {env: gridworld, tasks: scrambled, env.size: 20, eval.episodes: 500, arm: auto, method: auto,
            tuning.learner.initial_value: [-50, -25, 0]}
  - {<<: *hurts, arm: repeat_macros, method: repeat_macros, control: true}
  - {env: gridworld, tasks: scrambled, env.size: 20, eval.episodes: 500,
     learner: rmax, arm: model, method: model, baseline: false,
     tuning.only: [learner.optimism, learner.known_count]}
  - {<<: *hurts, arm: random_macros, method: random_macros}
  - {<<: *hurts, arm: ez_greedy, method: ez_greedy}
  - {<<: *hurts, arm: macros, method: macros}
  - {<<: *hurts, arm: macros_huffman, method: macros_huffman}
  - {<<: *hurts, arm: macros_lzw, method: macros_lzw}
  - {<<: *hurts, arm: macros_bpe, method: macros_bpe}
  - {<<: *hurts, arm: macros_search, method: macros_search}
  - {<<: *hurts, arm: options, method: options}
  - {<<: *hurts, arm: options_mdl, method: options_mdl}
  - {<<: *hurts, arm: eigenoptions, method: eigenoptions}
  - {<<: *hurts, arm: advisor, method: advisor}
  - {<<: *hurts, arm: pooled start, method: pooled, method.use: start}
  - &chain {env: chain, arm: auto, method: auto}
  - {<<: *chain, arm: repeat_macros, method: repeat_macros, control: true}
  - {env: chain, learner: rmax, arm: model, method: model, baseline: false,
     tuning.only: [learner.optimism, learner.known_count]}
  - {<<: *chain, arm: random_macros, method: random_macros}
  - {<<: *chain, arm: ez_greedy, method: ez_greedy}
  - {<<: *chain, arm: macros, method: macros}
  - {<<: *chain, arm: macros_huffman, method: macros_huffman}
  - {<<: *chain, arm: macros_lzw, method: macros_lzw}
  - {<<: *chain, arm: macros_bpe, method: macros_bpe}
  - {<<: *chain, arm: macros_search, method: macros_search}
tables: [leaderboard]
claims:
  - {text: "auto does no harm: it adds under 5% to the regret.", arm: auto, beats: none, metric: regret_share,
     between: [-2, 0.05]}
  - {text: "On new mazes, auto: at most 0.5 of the regret.", where: {tasks.name: new_layouts},
     arm: auto, metric: regret_share, between: [-1, 0.5]}
  - {text: "On Dragon Age maps, auto: at most 0.6 of the regret.", where: {env.name: dragon_age},
     arm: auto, metric: regret_share, between: [-1, 0.6]}
  - {text: "In the four rooms, options_mdl: at most 0.6 of the regret.", where: {env.name: four_rooms},
     arm: options_mdl, metric: regret_share, between: [-1, 0.6]}
  - {text: "In the four rooms, eigenoptions: at most 0.6 of the regret.", where: {env.name: four_rooms},
     arm: eigenoptions, metric: regret_share, between: [-1, 0.6]}
  - {text: "On pole balancing, auto: at most 0.5 of the regret.", where: {env.name: cartpole},
     arm: auto, metric: regret_share, between: [-1, 0.5]}
  - {text: "On the animat, auto: at most 0.5 of the regret.", where: {env.name: animat},
     arm: auto, metric: regret_share, between: [-1, 0.5]}
