# Lets W&B choose settings, by their score on validation tasks:
#   wandb sweep examples/wandb_sweep.yaml
#   wandb agent SWEEP_ID
name: headstart-gridworld-macros
program: headstart
method: bayes
run_cap: 50
metric: {name: validation/mean_return, goal: maximize}
parameters:
  learner.step_size: {min: 0.1, max: 1.0}
  learner.epsilon: {distribution: log_uniform_values, min: 0.002, max: 0.2}
  learner.macro_updates: {values: [windows, suffixes]}
  method.delta: {min: 0.5, max: 4.0}
command:
  - headstart
  - env=gridworld
  - method=macros
  - eval.split=validation
  - baseline=false
  - wandb.mode=online
  - ${args_no_hyphens}
