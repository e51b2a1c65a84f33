_target_: headstart.NoPrior
