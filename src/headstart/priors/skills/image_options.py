"""Options as convolutional networks of the latest frames (Garcia 2020, section 4.4.3), run on the CPU."""

from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.base.settings import PositiveInt, Probability
from headstart.networks.base import Network
from headstart.networks.config import LayerConfig, NetworkConfig, Width
from headstart.networks.normalization import PixelNormalizer
from headstart.priors.skills.option_networks import SOFTMAX, create_empty_tables, decode_heads
from headstart.priors.skills.options import (
    MAX_OPTION_COUNT,
    Options,
    TabularOptionActionSet,
    list_option_names,
    sample_categorical,
)
from headstart.spaces import Actions, Spaces
from headstart.step import Step

CACHE_ARRAY_NAMES = ("policies", "termination_probabilities", "initiation_mask", "cached_pixels", "is_cached")
_INCOMPATIBLE_SPACES_MESSAGE = (
    "The options read images of another size, or take other actions. Regenerate them for this environment."
)


def select_latest_frames(spaces: Spaces, frame_count: int) -> Spaces:
    """Return the spaces of an observation's last `frame_count` frames, which are its trailing pixels."""
    frames = slice(-frame_count if spaces.frame_count > 1 else None, None)
    return Spaces(spaces.actions, spaces.low[frames], spaces.high[frames])


class CnnOptionActionSet(TabularOptionActionSet):
    """Options whose tables cache two images. A network runs only when its option is queried on a new one."""

    def __init__(
        self,
        networks: Sequence[Network],
        pixel_count: int,
        action_count: int,
        termination_increment: float,
        min_termination_probability: float,
    ) -> None:
        option_count = len(networks)
        super().__init__(
            *create_empty_tables(2, option_count, action_count),
            termination_increment,
            primitive_count=action_count,
            choices=action_count + option_count,
        )
        self.initiation_mask[:] = True
        self.networks = tuple(networks)
        self.min_termination_probability = min_termination_probability
        self.normalizer = PixelNormalizer()
        self.cached_pixels = np.zeros((2, pixel_count), np.uint8)
        self.is_cached = np.zeros((2, option_count), bool)
        self.latest_row = 0

    def get_cache_row(self, features: np.ndarray) -> int:
        """Return the row of the image in `features`. On a miss, clear the least recently used row for it."""
        pixels = features[-self.cached_pixels.shape[1] :]
        if not np.array_equal(pixels, self.cached_pixels[self.latest_row]):
            self.latest_row = 1 - self.latest_row
            if not np.array_equal(pixels, self.cached_pixels[self.latest_row]):
                self.cached_pixels[self.latest_row] = pixels
                self.is_cached[self.latest_row] = False
        return self.latest_row

    def store_head(self, row: int, option: int, head: np.ndarray) -> None:
        """Write the policy and the termination probability for the network's outputs `head` to `row`."""
        option_slice = slice(option, option + 1)
        decode_heads(
            head[None],
            SOFTMAX,
            self.min_termination_probability,
            self.policies[row, option_slice],
            self.termination_probabilities[row, option_slice],
            self.initiation_mask[row, option_slice],
        )
        self.is_cached[row, option] = True

    def evaluate_options(self, options: Iterable[int], features: np.ndarray) -> int:
        """Return a row with the policies and the termination probabilities of `options` for `features`."""
        row = self.get_cache_row(features)
        for option in options:
            if not self.is_cached[row, option]:
                inputs = self.normalizer.normalize_observation(self.cached_pixels[row])
                self.store_head(row, option, self.networks[option].forward_single(inputs))
        return row

    def get_row(self, state: int, features: np.ndarray) -> int:
        return self.evaluate_options(range(len(self.networks)), features)

    def is_available(self, choice: int, state: int, features: np.ndarray) -> bool:
        return len(self.action_mask) == 0 or super().is_available(choice, state, features)

    def write_action(self, step: Step, rng: np.random.Generator) -> None:
        option = step.choice - self.primitive_count
        if option < 0:
            step.action = step.choice
        else:
            row = self.evaluate_options([option], step.features)
            policy = self.restrict_policy(self.policies[row, option], self.action_mask)
            step.action = sample_categorical(policy, rng.random())
        if len(self.action_mask):
            self.record_action(step)

    def get_termination_probability(self, option: int, step: Step) -> float:
        row = self.evaluate_options([option], step.next_features)
        return 1.0 if self.is_blocked(row, option) else float(self.termination_probabilities[row, option])

    def state_dict(self) -> dict[str, np.ndarray]:
        """Return the cache, since the rounding of a network's outputs depends on their batch."""
        return {name: np.array(getattr(self, name)) for name in (*CACHE_ARRAY_NAMES, "latest_row")}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        self.latest_row = state["latest_row"].item()
        for name in CACHE_ARRAY_NAMES:
            getattr(self, name)[:] = state[name]


class ImageOptions(LayerConfig, Options):
    """Options over discrete actions, each of which is a convolutional network of the latest frames."""

    kind: ClassVar[str] = "image_options"
    frame_count: PositiveInt
    """The number of latest frames that an option observes."""
    net_arch: Annotated[tuple[Width, ...], Field(max_length=16)]
    """The width of each fully connected hidden layer."""
    weights: np.ndarray
    """The parameters, with shape [option, weight], in the layout of `ConvNet` with a softmax head."""
    min_termination_probability: Probability = 0.0
    """The lower bound of an option's termination probability."""

    @pydantic.model_validator(mode="after")
    def _validate_weights(self) -> Self:
        has_valid_shape = self.weights.ndim == 2 and 0 < len(self.weights) <= MAX_OPTION_COUNT
        if not (has_valid_shape and np.isfinite(self.weights).all()):
            raise ValueError(f"weights must be a finite matrix with 1 to {MAX_OPTION_COUNT} rows")
        return self

    def get_names(self, actions: Actions) -> list[str]:
        """Return a numbered name for each option."""
        return list_option_names(len(self.weights))

    def build(self, spaces: Spaces) -> CnnOptionActionSet:
        """Return the action set, or raise `InputError` if the task has other images or actions."""
        if not spaces.frame_count or not spaces.actions.discrete:
            raise InputError(_INCOMPATIBLE_SPACES_MESSAGE)
        observed_spaces = select_latest_frames(spaces, self.frame_count)
        action_count = spaces.actions.primitive_count
        network_config = NetworkConfig.from_config(self, approximator="conv")
        networks = []
        for weights in self.weights:
            network = network_config.build_network(observed_spaces, action_count + 1, make_rng("unused"))
            if network.get_flat_parameters().shape != weights.shape:
                raise InputError(_INCOMPATIBLE_SPACES_MESSAGE)
            network.set_flat_parameters(weights.astype(np.float32))
            networks.append(network)
        return CnnOptionActionSet(
            networks,
            observed_spaces.low.size,
            action_count,
            self.termination_increment,
            self.min_termination_probability,
        )
