"""The advisor: an exploration policy trained on whole lifetimes of the learner (Garcia, 2020, chapter 5)."""
