"""The priors that methods pass to learners: skills, explorers, initial parameters and other components."""
