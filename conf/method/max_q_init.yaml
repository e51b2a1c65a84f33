_target_: headstart.MaxQInit
