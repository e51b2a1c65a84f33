title: "Figures 4.8 and 4.9: options on Amidar"
description: >-
  Options from one-life demonstrations, under A3C. `printed` has objective (4.2) with the dissertation's weights, and
  `options` the per-step likelihood. The paper budget is for a machine with 32 cores: 90 lifetimes of about
  ten million steps, or roughly 400 core-hours. The small budget only shows that every stage runs.
shared:
  {env: amidar, learner: a3c, learner.workers: 32, learner.learning_rate: 0.0001, learner.gamma: 0.99,
   source.episodes: 10000, eval.episodes: 10000}
arms:
  - {arm: none, method: none}
  - {arm: untrained, method: random_options}
  - {arm: options, method: options}
  - &text {arm: printed, method: options, method.objective: printed, method.fit_weight: 5000,
           method.kl_weight: 0.1}
  - {<<: *text, arm: "printed, lambda 1 = 0.01", method.kl_weight: 0.01}
claims:
  - {text: Options trained as printed learn faster than primitives., arm: printed, beats: none}
  - {text: They beat untrained options., arm: printed, beats: untrained}
  - {text: Primitives beat untrained options., arm: none, beats: untrained}
  - {text: The dissertation's lambda 1 is the better one., arm: printed, beats: "printed, lambda 1 = 0.01"}
  - {text: Options trained by likelihood learn faster than primitives (not in the dissertation)., arm: options,
     beats: none}
