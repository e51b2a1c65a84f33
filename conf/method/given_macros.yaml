_target_: headstart.GivenMacros
