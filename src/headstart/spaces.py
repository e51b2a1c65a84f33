"""The observation space and the action space of a task, as learners and priors receive them."""

from collections.abc import Sequence
from dataclasses import dataclass

import gymnasium
import numpy as np

from headstart.base.settings import Settings

MIN_IMAGE_SIDE = 20  # pixels. Smaller arrays, such as MiniGrid's observations, are ordinary features.
_MAX_LISTED_ACTIONS = 8


class Actions(Settings):
    """An action space: named discrete actions, or a box of continuous ones."""

    names: tuple[str, ...] = ()
    """The name of each discrete action. Empty if actions are continuous."""
    low: tuple[float, ...] = ()
    """The lower bound of each dimension of a continuous action. Empty if actions are discrete."""
    high: tuple[float, ...] = ()
    """The upper bound of each dimension of a continuous action. Empty if actions are discrete."""

    @classmethod
    def from_count(cls, action_count: int) -> Actions:
        """Return `action_count` discrete actions that are named by their indices."""
        return cls(names=tuple(map(str, range(action_count))))

    @property
    def discrete(self) -> bool:
        """Whether the actions are discrete."""
        return bool(self.names)

    @property
    def primitive_count(self) -> int:
        """The number of choices that precede the skills. All continuous actions share the choice 0."""
        return len(self.names) or 1

    @property
    def bias_and_scale(self) -> np.ndarray:
        """The midpoint and the half-width of the continuous bounds, of shape [2, action_dim]."""
        low = np.array(self.low)
        high = np.array(self.high)
        return np.array([(high + low) / 2, np.maximum((high - low) / 2, 1e-30)])

    def matches(self, other: Actions) -> bool:
        """Return whether `other` is equal. Actions named by index match any names of the same count."""
        if self.discrete and len(self.names) == len(other.names):
            return self == other or Actions.from_count(len(self.names)) in (self, other)
        return self == other

    def format_macro(self, sequence: Sequence[int]) -> str:
        """Format action indices as `rrd`, with spaces if a name is longer, or as `r*16` for a long repeat."""
        if len(sequence) > _MAX_LISTED_ACTIONS and len(set(sequence)) == 1:
            return f"{self.names[sequence[0]]}*{len(sequence)}"
        separator = "" if all(len(name) == 1 for name in self.names) else " "
        return separator.join(self.names[action] for action in sequence)

    def __str__(self) -> str:
        if self.discrete:
            listed_names = ", ".join(self.names[:_MAX_LISTED_ACTIONS])
            ellipsis = ", ..." if len(self.names) > _MAX_LISTED_ACTIONS else ""
            return f"{len(self.names)} discrete actions ({listed_names}{ellipsis})"
        return f"continuous actions from {list(self.low)} to {list(self.high)}"


@dataclass(frozen=True)
class ImageLayout:
    """The position and the shape of an image in the flat features."""

    shape: tuple[int, ...]
    """[y, x], [channel, y, x] or [y, x, channel], or one of the last two after an axis of frames."""
    offset: int = 0
    """The index of the image's first value in the flat features."""
    has_pixel_values: bool = True
    """Whether the dtype and the bounds are those of pixels. If not, it may be any matrix of features."""
    has_bytes: bool = False
    """Whether the image's own dtype is uint8, whatever that of the flat features."""

    @classmethod
    def from_bounds(cls, low: np.ndarray, high: np.ndarray, offset: int = 0) -> ImageLayout | None:
        """Return the layout of a box from `low` to `high`, or None if its shape is not an image's."""
        if low.ndim not in (2, 3, 4):
            return None
        has_pixel_range = low.ndim > 2 and low.min() >= -1 and high.max() in (1, 255)
        layout = cls(low.shape, offset, bool(low.dtype == np.uint8 or has_pixel_range), low.dtype == np.uint8)
        return layout if min(layout.sides) >= MIN_IMAGE_SIDE else None

    @property
    def has_channels_last(self) -> bool:
        """Whether the channel axis follows the spatial axes."""
        return len(self.shape) > 2 and self.shape[-1] < self.shape[-3]

    @property
    def sides(self) -> tuple[int, ...]:
        """The height and the width, in pixels."""
        return self.shape[-3:-1] if self.has_channels_last else self.shape[-2:]


@dataclass(frozen=True, eq=False)
class Spaces:
    """The spaces of a task. Every state has features and, in a discrete state space, also an index."""

    actions: Actions
    """The action space."""
    low: np.ndarray
    """The lower bounds of the features, which also give their shape and dtype. They may be infinite."""
    high: np.ndarray
    """The upper bounds of the features. They may be infinite."""
    state_features: np.ndarray | None = None
    """The features of every state, of shape [state, feature], or None if the state space is not discrete."""
    deterministic: bool = False
    """Whether each action is known to have a single outcome in each state."""
    image: ImageLayout | None = None
    """The layout of the largest image in a Gymnasium observation, if it contains one."""
    gymnasium_spaces: tuple[gymnasium.Space, gymnasium.Space] | None = None
    """The observation space and the action space of the Gymnasium environment, if there is one."""
    has_action_mask: bool = False
    """Whether the task's `Dynamics` has an `action_mask`, so that some primitives can be illegal."""

    @property
    def frame_count(self) -> int:
        """The number of frames in a uint8 image: [frame, y, x], or 1 for [y, x, color]. Otherwise 0."""
        shape = self.low.shape
        if self.low.dtype != np.uint8 or len(shape) != 3 or sorted(shape)[1] < MIN_IMAGE_SIDE:
            return 0
        return shape[0] if shape[0] < shape[2] else 1

    @property
    def states(self) -> int:
        """The number of states, or 0 if the state space is not discrete."""
        return 0 if self.state_features is None else len(self.state_features)
