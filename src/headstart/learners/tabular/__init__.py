"""Tabular Q-learning, and its updates for macros and options."""
