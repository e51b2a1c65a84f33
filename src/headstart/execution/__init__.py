"""Parallel, cached and resumable execution of lifetimes."""
