_target_: hydra_plugins.headstart_sweeper.HeadstartSweeper
max_batch_size: null
params: null
