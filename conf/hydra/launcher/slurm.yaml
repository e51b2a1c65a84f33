# A Slurm array that survives time limits and pre-emption: each job is put back in the queue, and
# carries on from its finished lifetimes and checkpoints. Add your cluster's partition and account:
#   headstart -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
defaults:
  - submitit_slurm

timeout_min: 240
max_num_timeout: 1000
signal_delay_s: 90
cpus_per_task: 4
mem_gb: 8
additional_parameters:
  requeue: true
