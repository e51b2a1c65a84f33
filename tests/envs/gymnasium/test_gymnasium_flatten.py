import numpy as np
from gymnasium import spaces

from headstart.envs.gymnasium.flatten import build_flattener


def test_flattener_matches_gymnasium():
    nested_space = spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(-1, 1, ()), spaces.MultiBinary(2)])
    space = spaces.Dict(
        b=spaces.Discrete(4, start=-2), a=spaces.Box(0, 9, (2, 3), np.uint8), c=nested_space, seed=0
    )
    flatten_observation = build_flattener(space)
    for _ in range(20):
        observation = space.sample()
        assert np.array_equal(flatten_observation(observation), spaces.flatten(space, observation))
