"""Reinforcement learning algorithms. They depend on priors, and never on the methods that extract them."""
