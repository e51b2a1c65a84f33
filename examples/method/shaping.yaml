_target_: shaping.Shaping
