title: A3C learns Breakout from pixels
description: >-
  A check of the learner, not of transfer: two workers on one task, beside a policy that acts at random.
  A return is the blocks hit, minus 30 for the three lives. `random` never trains.
seeds: 1
shared:
  {env: breakout, eval.split: validation, tasks.n_validation: 1, tasks.vary.frames_per_step.fixed: 4,
   eval.episodes: 4000, eval.window: 200, report.metric: final_return, baseline: false}
arms:
  - {arm: a3c, method: none, learner: a3c}
  - {arm: random, method: uniform, method.initial_epsilon: 1, method.decay: 1, eval.episodes: 200,
     learner: dqn, learner.n_envs: null, learner.learning_starts: 1000000000, learner.buffer_size: 1}
