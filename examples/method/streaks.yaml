_target_: streaks.Streaks
