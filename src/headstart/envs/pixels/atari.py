"""Breakout and Amidar on the Arcade Learning Environment (Bellemare et al. 2013).

The tasks follow Garcia (2020, section 4.4.3).
"""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from headstart.base.optional import import_optional_module
from headstart.base.settings import NonNegativeFloat
from headstart.envs.base import Env, Params, StepLimit
from headstart.jit import fast_kernel
from headstart.spaces import Actions, Spaces
from headstart.step import Step

if TYPE_CHECKING:
    from ale_py import Action, ALEInterface

FRAME_COUNT = 4
FRAME_SIZE = 80  # the height and the width, in pixels
_A3C_TRAINING_STEPS = 10**7  # about as many as A3C needs to learn these games


@fast_kernel
def _merge_screens(first: np.ndarray, second: np.ndarray, frame: np.ndarray) -> None:
    """Write the pixelwise maximum of two screens, which removes flicker, into `frame` at half resolution."""
    for y in range(len(frame)):
        for x in range(frame.shape[1]):
            total = 0
            for row in range(2 * y, 2 * y + 2):
                total += max(first[row, 2 * x], second[row, 2 * x])
                total += max(first[row, 2 * x + 1], second[row, 2 * x + 1])
            frame[y, x] = total // 4


class AtariDynamics:
    """An emulator without sticky actions, with frame skipping and frame stacking."""

    state = 0
    has_slow_reset = True  # it emulates the steps of `random_walk`

    def __init__(self, game: Atari) -> None:
        ale_py = import_optional_module("ale_py")
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.game = game
        self.ale = ale_py.ALEInterface()
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("random_seed", 0)
        self.ale.loadROM(str(ale_py.roms.get_rom_path(game.rom)))
        self.ale_actions = [ale_py.Action[name.upper()] for name in game.action_names]
        self.noop_action = ale_py.Action.NOOP
        self.initial_ale_state = self.ale.cloneState()
        self.screens = np.zeros((2, *self.ale.getScreenDims()), np.uint8)
        self.frame_stack = np.zeros((FRAME_COUNT, FRAME_SIZE, FRAME_SIZE), np.uint8)
        self.remaining_lives = 0
        self.lost_lives = 0
        self.waiting_step_count = 0

    def reset(self, rng: np.random.Generator) -> None:
        self.ale.restoreState(self.initial_ale_state)
        for action in rng.integers(len(self.ale_actions) - 1, size=self.game.random_walk):  # excludes fire
            self.repeat_action(self.ale_actions[action])
        self.repeat_action(self.noop_action)
        self.frame_stack[:] = self.frame_stack[-1]
        self.remaining_lives = self.ale.lives()
        self.lost_lives = 0
        self.waiting_step_count = 0

    def repeat_action(self, ale_action: Action) -> int:
        """Apply `ale_action` for `frames_per_step` frames, and return the number of frames that scored."""
        ale = self.ale
        game = self.game
        has_pixels = game.observation == "pixels"
        scoring_frame_count = 0
        for remaining_frame_count in reversed(range(game.frames_per_step)):
            scoring_frame_count += ale.act(ale_action) > 0
            if remaining_frame_count < 2 and has_pixels:
                ale.getScreenGrayscale(self.screens[remaining_frame_count])
        if has_pixels:
            rows = slice(game.crop_top, game.crop_top + 2 * FRAME_SIZE)
            previous_index = min(game.frames_per_step - 1, 1)
            self.frame_stack[:-1] = self.frame_stack[1:]
            _merge_screens(self.screens[0, rows], self.screens[previous_index, rows], self.frame_stack[-1])
        return scoring_frame_count

    def step(self, step: Step, rng: np.random.Generator) -> None:
        self.waiting_step_count = (
            self.waiting_step_count + 1 if self.game.is_waiting_for_fire(self.ale) else 0
        )
        should_auto_fire = self.waiting_step_count > self.game.auto_fire_timeout_steps
        scoring_frame_count = self.repeat_action(self.ale_actions[-1 if should_auto_fire else step.action])
        newly_lost_lives = max(self.remaining_lives - self.ale.lives(), 0)
        self.remaining_lives = self.ale.lives()
        self.lost_lives += newly_lost_lives
        step.reward = scoring_frame_count - self.game.life_penalty * newly_lost_lives
        step.terminated = self.lost_lives >= self.game.lives or self.ale.game_over()

    def observe(self, features: np.ndarray) -> None:
        features[:] = self.frame_stack.ravel() if self.game.observation == "pixels" else self.ale.getRAM()


class Atari(Env):
    """An Atari 2600 game, with a reward of +1 for each frame that scores and a penalty for each lost life."""

    max_steps: StepLimit = 10_000
    """The maximum length of an episode, in primitive steps."""
    observation: Literal["pixels", "ram"] = "pixels"
    """The observation: pixels (the last four grayscale frames, 80 x 80) or ram (the console's 128 bytes)."""
    frames_per_step: Annotated[int, Field(ge=1, le=60)] = 4
    """The number of emulator frames, at 60 per second, for which an action is repeated."""
    random_walk: Annotated[int, Field(ge=0, le=1000)] = 10
    """The number of random actions before each episode."""
    lives: Annotated[int, Field(ge=1, le=5)] = 3
    """The number of lost lives that terminates an episode. It also terminates when the game is over."""
    life_penalty: NonNegativeFloat = 10.0
    """The amount that is subtracted from the reward when a life is lost."""

    rom: ClassVar[str]
    action_names: ClassVar[tuple[str, ...]]  # "fire" must be last
    crop_top: ClassVar[int]  # the first of the 160 screen rows that contain the playing field
    auto_fire_timeout_steps: ClassVar[int] = 10

    def is_waiting_for_fire(self, ale: ALEInterface) -> bool:
        """Return whether the game is paused until the fire action."""
        return False

    def get_spaces(self) -> Spaces:
        shape = (FRAME_COUNT, FRAME_SIZE, FRAME_SIZE) if self.observation == "pixels" else (128,)
        return Spaces(
            Actions(names=self.action_names), np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8)
        )

    def create_dynamics(self) -> AtariDynamics:
        return AtariDynamics(self)

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        import_optional_module("ale_py")
        return {}

    def to_demonstration_env(self) -> Atari:
        return self.replace({"lives": 1})

    def list_budget_notes(self, mean_step_count: float) -> list[str]:
        if mean_step_count > _A3C_TRAINING_STEPS / 10:
            return []
        return [
            f"A lifetime here is under a million steps, and A3C takes about {_A3C_TRAINING_STEPS:,} to play "
            "well. So short a run shows that every stage works, and says little about whether a prior helps."
        ]

    def render(self, dynamics: AtariDynamics) -> np.ndarray:
        return np.asarray(dynamics.ale.getScreenRGB())


class Breakout(Atari):
    """The Atari game Breakout, in which a paddle deflects a ball. Each block has a reward of +1.

    A ball is served automatically after ten steps. Otherwise the optimal policy would be never to serve.
    """

    name: str = "breakout"
    """The name of the task family."""

    rom: ClassVar = "breakout"
    action_names: ClassVar = ("right", "left", "fire")
    crop_top: ClassVar = 36

    def is_waiting_for_fire(self, ale: ALEInterface) -> bool:
        return bool(ale.getRAM()[101] == 0)  # the ball's y coordinate, which is 0 while it is out of play


class Amidar(Atari):
    """The Atari game Amidar: paint the lines of a maze and avoid its guards. Each scoring event gives +1."""

    name: str = "amidar"
    """The name of the task family."""

    rom: ClassVar = "amidar"
    action_names: ClassVar = ("up", "right", "down", "left", "fire")
    crop_top: ClassVar = 13
