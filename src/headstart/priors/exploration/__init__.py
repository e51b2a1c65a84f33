"""Exploration policies."""
