"""The hopper and the ant of Garcia (2020, section 5.4.2): Gymnasium's MuJoCo robots, with scaled limbs."""

import importlib.resources
import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import gymnasium
import numpy as np
from pydantic import Field

from headstart.base.optional import import_optional_module
from headstart.envs.base import StepLimit
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, WALL_COLOR
from headstart.envs.gymnasium.adapter import GymnasiumBackedEnv, GymnasiumDynamics

if TYPE_CHECKING:
    from mujoco import MjData, MjModel, MjSpec

Scale = Annotated[float, Field(ge=0.5, le=2)]


class MujocoEnv(GymnasiumBackedEnv):
    """Locomotion along the x axis. Each size is a multiplier on Gymnasium's, and masses scale with sizes."""

    max_steps: StepLimit = 500
    """The maximum length of an episode, in primitive steps."""

    asset_path: ClassVar[str]
    camera_elevation: ClassVar[float]  # in radians above the horizon
    pixels_per_meter: ClassVar[float]

    @abstractmethod
    def _resize_spec(self, spec: MjSpec) -> None:
        """Apply the size multipliers to Gymnasium's model specification, in place."""

    def _build_env(self, env_class: Any, **kwargs: Any) -> gymnasium.Env:
        """Return an instance of Gymnasium's `env_class` that simulates the resized model."""
        mujoco = import_optional_module("mujoco")
        spec = mujoco.MjSpec.from_file(
            str(importlib.resources.files("gymnasium.envs.mujoco") / self.asset_path)
        )
        self._resize_spec(spec)

        class ResizedEnv(env_class):
            def _initialize_simulation(self) -> tuple[MjModel, MjData]:
                model = spec.compile()  # in memory, because XML serialization would round the values
                return model, mujoco.MjData(model)

        return ResizedEnv(**kwargs)

    def render(self, dynamics: GymnasiumDynamics) -> np.ndarray:
        """Return a side view of the capsules, centered on the torso. MuJoCo's renderer would need OpenGL."""
        from PIL import Image, ImageDraw

        env: Any = dynamics.env
        scale = self.pixels_per_meter
        elevation = self.camera_elevation
        ground_position = env.data.body("torso").xpos * (1, 1, 0)
        projection = scale * np.array([(1, 0, 0), (0, -math.sin(elevation), -math.cos(elevation))])
        origin = np.array([240, 290 - 150 * elevation]) - projection @ ground_position
        image = Image.new("RGB", (480, 320), BACKGROUND_COLOR)
        canvas = ImageDraw.Draw(image)
        canvas.line([0, origin[1], 480, origin[1]], WALL_COLOR)
        for marker in np.mgrid[-4:5, -4:5, :1].reshape(3, -1).T + np.round(ground_position):  # 1 meter apart
            canvas.circle(tuple(origin + projection @ marker), 2, WALL_COLOR)
        for geom in range(1, env.model.ngeom):  # geom 0 is the ground plane
            radius, half_length, _ = env.model.geom_size[geom]
            center = env.data.geom_xpos[geom]
            axis = env.data.geom_xmat[geom, 2::3]
            endpoints = [
                tuple(origin + projection @ (center + sign * half_length * axis)) for sign in (-1, 1)
            ]
            canvas.line(endpoints, AGENT_COLOR, width=round(2 * radius * scale))
            for endpoint in endpoints:
                canvas.circle(endpoint, radius * scale, AGENT_COLOR, WALL_COLOR)
        return np.array(image)


class Hopper(MujocoEnv):
    """Locomotion of a one-legged robot with three joints. The defaults give Gymnasium's Hopper-v5."""

    name: str = "hopper"
    """The name of the task family."""
    torso: Scale = 1.0
    """The length of the torso, as a multiplier on 0.4 meters."""
    thigh: Scale = 1.0
    """The length of the thigh, as a multiplier on 0.45 meters."""
    shin: Scale = 1.0
    """The length of the shin, as a multiplier on 0.5 meters."""
    foot: Scale = 1.0
    """The length of the foot, as a multiplier on 0.39 meters."""
    girth: Annotated[float, Field(ge=0.5, le=1.5)] = 1.0
    """A multiplier on the radius of every body part."""

    asset_path: ClassVar[str] = "assets/hopper.xml"
    camera_elevation: ClassVar[float] = 0.0
    pixels_per_meter: ClassVar[float] = 130

    @property
    def standing_height(self) -> float:
        """The initial height of the torso's center, in meters."""
        return 1.25 + 0.2 * (self.torso - 1) + 0.45 * (self.thigh - 1) + 0.5 * (self.shin - 1)

    def _resize_spec(self, spec: MjSpec) -> None:
        length_scales = {"torso": self.torso, "thigh": self.thigh, "leg": self.shin, "foot": self.foot}
        for name, length_scale in length_scales.items():
            spec.geom(f"{name}_geom").size *= (self.girth, length_scale, 1)
        spec.body("torso").pos[2] = self.standing_height
        spec.joint("rootz").ref = self.standing_height
        spec.body("thigh").pos *= self.torso
        spec.geom("thigh_geom").pos *= self.thigh
        # The shin's frame is at its center. The foot's frame is in front of the ankle and 0.1 below it.
        spec.body("leg").pos[2] -= 0.45 * (self.thigh - 1) + 0.25 * (self.shin - 1)
        spec.joint("leg_joint").pos *= self.shin
        spec.body("foot").pos[2] -= 0.25 * (self.shin - 1)
        for element in (spec.body("foot"), spec.joint("foot_joint"), spec.geom("foot_geom")):
            element.pos[0] *= self.foot

    def make(self) -> gymnasium.Env:
        import_optional_module("mujoco")
        from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

        return self._build_env(HopperEnv, healthy_z_range=(0.7 * self.standing_height / 1.25, math.inf))


class Ant(MujocoEnv):
    """Locomotion of a four-legged robot. The defaults give Gymnasium's Ant-v5, without contact features."""

    name: str = "ant"
    """The name of the task family."""
    torso: Scale = 1.0
    """The radius of the torso, as a multiplier on 0.25 meters."""
    thigh: Scale = 1.0
    """The length of each thigh, as a multiplier on 0.28 meters."""
    shin: Scale = 1.0
    """The length of each shin, as a multiplier on 0.57 meters."""

    asset_path: ClassVar[str] = "assets/ant.xml"
    camera_elevation: ClassVar[float] = 0.6
    pixels_per_meter: ClassVar[float] = 100

    @property
    def height_scale(self) -> float:
        """The multiplier on heights. The ant rests either on its shins or on its torso."""
        return max(self.torso, self.shin)

    def _resize_spec(self, spec: MjSpec) -> None:
        torso = spec.body("torso")
        torso.pos *= self.height_scale
        torso.geoms[0].size *= self.torso
        for hip in torso.bodies:
            thigh = hip.first_body()
            shin = thigh.first_body()
            for body, length_scale in ((hip, self.torso), (thigh, self.thigh), (shin, self.shin)):
                body.geoms[0].fromto *= length_scale
            thigh.pos *= self.torso
            shin.pos *= self.thigh

    def make(self) -> gymnasium.Env:
        import_optional_module("mujoco")
        from gymnasium.envs.mujoco.ant_v5 import AntEnv

        healthy_z_range = (0.2 * self.torso, self.height_scale)
        return self._build_env(AntEnv, healthy_z_range=healthy_z_range, include_cfrc_ext_in_observation=False)
