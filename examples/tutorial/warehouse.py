import gymnasium

MOVES = [(1, 0), (0, 1), (-1, 0), (0, -1)]
SIZE = 12


class Warehouse(gymnasium.Env):
    """Drive from a corner of the floor to a shelf. The only reward is 10, on arrival."""

    observation_space = gymnasium.spaces.MultiDiscrete([SIZE, SIZE])
    action_space = gymnasium.spaces.Discrete(len(MOVES))

    def __init__(self, aisle=10, bay=10):
        self.shelf = (aisle, bay)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = (0, 0)
        return self.position, {}

    def step(self, action):
        (x, y), (dx, dy) = self.position, MOVES[action]
        if 0 <= x + dx < SIZE and 0 <= y + dy < SIZE:
            self.position = (x + dx, y + dy)
        has_arrived = self.position == self.shelf
        return self.position, 10.0 * has_arrived, has_arrived, False, {"success": has_arrived}
