"""An action set for each copy of a task, with the options' networks evaluated for all copies at once.

The action sets run their own logic unchanged. A batch only fills their caches before they are queried.
"""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from headstart.priors.base import Repertoire, Skills, bind_action_mask
from headstart.priors.skills.control_macros import ControlMacroActionSet
from headstart.priors.skills.image_options import CACHE_ARRAY_NAMES, CnnOptionActionSet
from headstart.priors.skills.macros import MacroActionSet
from headstart.priors.skills.option_networks import GaussianOptionActionSet, MlpOptionActionSet
from headstart.priors.skills.options import TabularOptionActionSet
from headstart.spaces import Spaces
from headstart.step import Step


class RepertoireBatch:
    """Independent action sets of any class. `indices` select among the copies, and so among `steps`."""

    def __init__(self, repertoires: Sequence[Repertoire], steps: Sequence[Step]) -> None:
        self.repertoires: Sequence[Any] = repertoires
        self.steps = steps

    def observe_states(self, indices: list[int]) -> None:
        """Prepare for queries about `next_features`, after a step or a reset."""

    def prepare_actions(self, indices: list[int]) -> None:
        """Prepare for `write_action` of each `choice`."""

    def write_availability(self, indices: list[int], masks: np.ndarray) -> None:
        """Write to `masks` [copy, choice], which are initially true, what can start in `next_features`."""
        for index in indices:
            step = self.steps[index]
            repertoire = self.repertoires[index]
            masks[index] = [
                repertoire.is_available(choice, step.next_state, step.next_features)
                for choice in range(repertoire.choices)
            ]

    def get_state(self) -> Any:
        """Return the objects that a checkpoint must capture."""
        return tuple(self.repertoires)


class _SharedBatch(RepertoireBatch):
    """Built-in action sets that share their frozen arrays. All their skills can start in any state."""

    mutable_names: tuple[str, ...] = ()
    """The arrays that each action set has its own copy of."""

    def __init__(self, repertoires: Sequence[Repertoire], steps: Sequence[Step]) -> None:
        super().__init__(repertoires, steps)
        self.has_action_mask = len(getattr(repertoires[0], "action_mask", ())) > 0
        for repertoire in repertoires:
            vars(repertoire).update({name: getattr(repertoire, name).copy() for name in self.mutable_names})

    def write_availability(self, indices: list[int], masks: np.ndarray) -> None:
        if self.has_action_mask:
            super().write_availability(indices, masks)

    def get_state(self) -> Any:
        return tuple(getattr(member, name) for member in self.repertoires for name in self.mutable_names)


class _MacroBatch(_SharedBatch):
    def write_availability(self, indices: list[int], masks: np.ndarray) -> None:
        for index in indices if self.has_action_mask else ():
            macros = self.repertoires[index]
            masks[index] = macros.action_mask[macros.actions[macros.offsets[:-1]]]


class _TabularOptionBatch(_SharedBatch):
    def write_availability(self, indices: list[int], masks: np.ndarray) -> None:
        super().write_availability(indices, masks)
        for index in () if self.has_action_mask else indices:
            step = self.steps[index]
            options = self.repertoires[index]
            row = options.get_row(step.next_state, step.next_features)
            masks[index, options.primitive_count :] = options.initiation_mask[row]


class _MlpOptionBatch(_TabularOptionBatch):
    mutable_names: tuple[str, ...] = (
        "policies",
        "termination_probabilities",
        "initiation_mask",
        "cached_features",
    )

    def observe_states(self, indices: list[int]) -> None:
        features = np.array([self.steps[index].next_features for index in indices])
        tables = self.repertoires[0].to_tables(features)
        for table_row, index in enumerate(indices):
            options = self.repertoires[index]
            row = self.steps[index].time % 2  # the other row has the state in which the step started
            options.cached_features[row] = features[table_row]
            options.policies[row] = tables.policies[table_row]
            options.termination_probabilities[row] = tables.termination_probabilities[table_row]
            options.initiation_mask[row] = tables.initiation_mask[table_row]


class _GaussianOptionBatch(_MlpOptionBatch):
    mutable_names = (*_MlpOptionBatch.mutable_names, "unclipped_control")


class _CnnOptionBatch(_SharedBatch):
    """Runs each option's network only on the images of the copies that execute the option."""

    mutable_names = CACHE_ARRAY_NAMES
    evaluates_all_options = False

    def observe_states(self, indices: list[int]) -> None:
        if not (self.evaluates_all_options or self.has_action_mask):
            self._evaluate_choices([i for i in indices if self.steps[i].time > 0], "next_features")
            return
        for index in indices:  # so that this row is not the one that is replaced
            self.repertoires[index].get_cache_row(self.steps[index].features)
        for option in range(len(self.repertoires[0].networks)):
            self._evaluate_option(option, indices, "next_features")

    def prepare_actions(self, indices: list[int]) -> None:
        self._evaluate_choices([index for index in indices if self.steps[index].elapsed == 0], "features")

    def _evaluate_choices(self, indices: list[int], field_name: str) -> None:
        indices_by_option = defaultdict[int, list[int]](list)
        for index in indices:
            if (option := self.steps[index].choice - self.repertoires[0].primitive_count) >= 0:
                indices_by_option[option].append(index)
        for option, option_indices in indices_by_option.items():
            self._evaluate_option(option, option_indices, field_name)

    def _evaluate_option(self, option: int, indices: list[int], field_name: str) -> None:
        missing = []
        for index in indices:
            options = self.repertoires[index]
            row = options.get_cache_row(getattr(self.steps[index], field_name))
            if not options.is_cached[row, option]:
                missing.append((options, row))
        if missing:
            pixels = np.array([options.cached_pixels[row] for options, row in missing])
            first = self.repertoires[0]
            heads = first.networks[option].forward(first.normalizer.normalize_observation(pixels))[0]
            for (options, row), head in zip(missing, heads, strict=True):
                options.store_head(row, option, head)

    def get_state(self) -> Any:
        return tuple(self.repertoires)


# By exact class, since a subclass may have other state and other rules.
_BATCH_CLASSES: dict[type, type[RepertoireBatch]] = {
    MacroActionSet: _MacroBatch,
    ControlMacroActionSet: _SharedBatch,
    TabularOptionActionSet: _TabularOptionBatch,
    MlpOptionActionSet: _MlpOptionBatch,
    GaussianOptionActionSet: _GaussianOptionBatch,
    CnnOptionActionSet: _CnnOptionBatch,
}


def build_repertoire_batch(
    skills: Skills, spaces: Spaces, steps: Sequence[Step], action_masks: np.ndarray, reads_all_options: bool
) -> RepertoireBatch:
    """Return an action set for each of `steps`, bound to its row of `action_masks` [copy, primitive].

    `reads_all_options` says that the agent also queries the options that are not running, in every state.
    """
    prototype = skills.build(spaces)
    batch_class = _BATCH_CLASSES.get(type(prototype))
    repertoires = [copy.copy(prototype) if batch_class else skills.build(spaces) for _ in steps]
    for repertoire, action_mask in zip(repertoires, action_masks, strict=True):
        bind_action_mask(repertoire, action_mask)
    batch = (batch_class or RepertoireBatch)(repertoires, steps)
    if isinstance(batch, _CnnOptionBatch):
        batch.evaluates_all_options = reads_all_options
    return batch
