# Every key and its default: headstart --help. One run's values: headstart env=chain --cfg job.
# A group that is left at null is chosen to suit the others.
defaults:
  - env: null
  - tasks: null
  - learner: null
  - method: null
  - budget: null
  - override hydra/sweeper: headstart
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

hydra:
  output_subdir: null  # Headstart writes the run directory itself
  run:
    dir: .
  sweep:
    dir: .  # the sweeper points this at `out`
    subdir: .
  job:
    name: headstart
