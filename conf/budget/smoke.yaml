# Seconds. It shows that a setting runs, and nothing else.
name: smoke
seeds: 1
at_most:
  tasks: {n_source: 2, n_heldout: 2, n_validation: 2}
  source: {episodes: 20, steps: 2000, demonstrations: 2}
  eval: {episodes: 20, steps: 2000, test_episodes: 1}
  report: {pdf: false}
  tuning: {trials: 2}
