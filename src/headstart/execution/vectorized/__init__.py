"""The vectorized backend, which runs one agent in `n_envs` copies of a task."""
