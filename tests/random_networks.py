"""Small networks with random parameters, for the tests of `headstart.networks`."""

import numpy as np

from headstart.networks.config import NetworkConfig
from headstart.spaces import Actions, Spaces

SPACES = Spaces(Actions.from_count(2), -np.ones(3, np.float32), np.ones(3, np.float32))


def sample_normal(seed, *shape):
    """Return float32 standard normal samples."""
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def build_random_network(seed=0, **settings):
    """Return a network with 3 inputs and 2 outputs. Its biases are random, since zeros would hide errors."""
    network = NetworkConfig(**settings).build_network(SPACES, 2, np.random.default_rng(seed))
    network.set_flat_parameters(0.4 * sample_normal(seed, len(network.get_flat_parameters())))
    return network
