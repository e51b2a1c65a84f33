"""Demonstrations from outside a run, and their Minari format."""
