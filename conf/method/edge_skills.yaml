_target_: headstart.EdgeSkills
