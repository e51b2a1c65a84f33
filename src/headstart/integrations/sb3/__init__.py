"""Stable-Baselines3 algorithms as learners."""
