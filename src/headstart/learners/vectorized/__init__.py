"""The torch agents of the vectorized backend, which train one network on `n_envs` copies of a task."""
