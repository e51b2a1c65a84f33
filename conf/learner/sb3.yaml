_target_: headstart.SB3
