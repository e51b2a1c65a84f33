_target_: headstart.OptionCritic
