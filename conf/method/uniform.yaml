_target_: headstart.Uniform
