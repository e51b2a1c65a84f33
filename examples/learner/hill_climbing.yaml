_target_: hill_climbing.HillClimbing
