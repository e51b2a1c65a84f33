"""Gymnasium's lunar lander, with configurable terrain and engine thrust. Importing it requires Box2D."""

import copy
import itertools
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.box2d import lunar_lander

WORLD_WIDTH = lunar_lander.VIEWPORT_W / lunar_lander.SCALE  # in meters
WORLD_HEIGHT = lunar_lander.VIEWPORT_H / lunar_lander.SCALE


class LanderWorld(lunar_lander.LunarLander):
    """The simulation of `headstart.LunarLander`, whose fields describe the constructor's arguments."""

    moon: Any
    lander: Any

    def __init__(
        self, pad_x: float, pad_height: float, pad_width: float, terrain_seed: int | None, thrust: float
    ) -> None:
        super().__init__()
        self.pad_x = pad_x
        self.pad_height = pad_height
        self.pad_width = pad_width
        self.terrain_seed = terrain_seed
        self.thrust = thrust

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        gymnasium.Env.reset(self, seed=seed)
        if self.terrain_seed is None:
            rng = copy.deepcopy(self.np_random)  # yields the heights that the base class is about to sample
        else:
            rng = np.random.default_rng(self.terrain_seed)
        self._terrain_heights = rng.uniform(0, WORLD_HEIGHT / 2, 12)
        self._potential_correction = 0.0
        return super().reset()

    def step(self, action: Any) -> Any:
        if self.prev_shaping is None:  # the base class's reset has built the world, and ends with this step
            self._replace_terrain()
            self._scale_engines()
        observation, reward, terminated, truncated, info = super().step(action)

        # The base class's shaping potential is -100 times the distance from the world's center, not the pad.
        x = float(observation[0])
        y = float(observation[1])
        x_from_pad = x - self.pad_x / (WORLD_WIDTH / 2)
        observation[0] = x_from_pad
        previous_correction = self._potential_correction
        self._potential_correction = 100 * (math.hypot(x, y) - math.hypot(x_from_pad, y))
        if not terminated:
            reward = reward + self._potential_correction - previous_correction
        return observation, reward, terminated, truncated, info

    def _replace_terrain(self) -> None:
        """Build terrain from 11 points, smoothed as in the base class. The middle three are the pad."""
        pad_center = WORLD_WIDTH / 2 + self.pad_x
        self.helipad_x1 = pad_center - self.pad_width / 2
        self.helipad_x2 = pad_center + self.pad_width / 2
        self.helipad_y = self.pad_height
        heights = self._terrain_heights
        heights[3:8] = self.pad_height
        xs = np.r_[
            np.linspace(0, self.helipad_x1, 5), pad_center, np.linspace(self.helipad_x2, WORLD_WIDTH, 5)
        ]
        ys = 0.33 * (np.roll(heights, 1) + heights + np.roll(heights, -1))
        edges = list(itertools.pairwise(zip(xs.tolist(), ys.tolist(), strict=False)))

        self.world.DestroyBody(self.moon)
        self.moon = self.world.CreateStaticBody()
        for edge in [((0, 0), (WORLD_WIDTH, 0)), *edges]:
            self.moon.CreateEdgeFixture(vertices=list(edge), density=0, friction=0.1)
        self.sky_polys = [
            [left, right, (right[0], WORLD_HEIGHT), (left[0], WORLD_HEIGHT)] for left, right in edges
        ]

    def _scale_engines(self) -> None:
        """Scale each impulse by `thrust`. The engine power is a module constant, which other tasks share."""
        apply_impulse = self.lander.ApplyLinearImpulse
        thrust = self.thrust

        def apply_scaled_impulse(impulse: tuple[float, float], *args: Any) -> None:
            apply_impulse([thrust * component for component in impulse], *args)

        self.lander.ApplyLinearImpulse = apply_scaled_impulse
