"""The lunar lander of Garcia (2020, section 3.5.5), whose pad, terrain and thrust vary between tasks."""

from typing import Annotated

import gymnasium
from pydantic import Field

from headstart.base.optional import import_optional_module
from headstart.base.settings import Seed
from headstart.envs.base import StepLimit
from headstart.envs.gymnasium.adapter import GymnasiumBackedEnv


class LunarLander(GymnasiumBackedEnv):
    """Landing on a pad with three engines. The defaults give Gymnasium's LunarLander-v3.

    The position features and the shaping reward are relative to the pad.
    """

    name: str = "lunar_lander"
    """The name of the task family."""
    max_steps: StepLimit = 1000
    """The maximum length of an episode, in primitive steps."""
    pad_x: Annotated[float, Field(ge=-6, le=6)] = 0.0
    """The position of the pad's center, in meters to the right of the start. The world is 20 meters wide."""
    pad_height: Annotated[float, Field(ge=0.5, le=8)] = 10 / 3
    """The height of the pad, in meters. The lander starts at a height of 13.3."""
    pad_width: Annotated[float, Field(ge=2, le=7)] = 4.0
    """The width of the pad, in meters. The lander's legs span about 1.7."""
    terrain: Seed | None = None
    """The seed of the terrain around the pad. If null, each episode has new terrain."""
    thrust: Annotated[float, Field(ge=0.7, le=5)] = 1.0
    """A multiplier on the force of every engine. At 0.57 the main engine would only balance gravity."""

    def make(self) -> gymnasium.Env:
        import_optional_module("Box2D")
        from headstart.envs.control.lander_world import LanderWorld

        return LanderWorld(self.pad_x, self.pad_height, self.pad_width, self.terrain, self.thrust)

    def get_threshold(self) -> float:
        return 200.0
