"""Logging runs to Weights & Biases."""
