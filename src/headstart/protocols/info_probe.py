"""Checking `eval.info_metrics` with a random policy, before any training."""

import contextlib
import difflib
import logging
from collections.abc import Mapping, Sequence
from typing import Any, override

from headstart.base.errors import InputError
from headstart.base.global_generators import preserve_global_generators
from headstart.base.seeding import make_rng
from headstart.envs.gymnasium.adapter import GymnasiumBackedEnv, run_random_policy
from headstart.envs.gymnasium.info_metrics import InfoRecorder

_MAX_PROBE_STEPS = 1000
_MIN_MISSPELLING_SIMILARITY = 0.85  # above that of related keys, such as lap_1 and lap_2


class _KeyRecorder(InfoRecorder):
    """Also collects every key that has a value."""

    def __init__(self, listed_keys: Sequence[str]) -> None:
        super().__init__(listed_keys)
        self.seen_keys: set[str] = set()

    @override
    def record_step(self, info: Mapping[str, Any]) -> None:
        super().record_step(info)
        self.seen_keys.update(str(key) for key, value in info.items() if value is not None)


def probe_info_keys(task: GymnasiumBackedEnv, listed_keys: Sequence[str]) -> None:
    """Raise `InputError` if a listed key is misspelled, or its value is not a number.

    Any other absent key gives a warning, since it may appear only in states that a trained policy reaches.
    Listing the similar key too declares that the absent one is no misspelling.
    """
    step_count = min(task.max_steps, _MAX_PROBE_STEPS)
    recorder = _KeyRecorder(listed_keys)
    with preserve_global_generators(), contextlib.closing(task.create_dynamics()) as dynamics:
        dynamics.info_recorder = recorder
        rng = make_rng("info probe")
        dynamics.reset(rng)
        run_random_policy(dynamics, step_count, rng)
    unlisted_keys = sorted(recorder.seen_keys - set(listed_keys))
    for key in listed_keys:
        if key in recorder.seen_keys:
            continue
        message = f"eval.info_metrics lists {key}, which was not in the info of {step_count} random steps."
        if matches := difflib.get_close_matches(key, unlisted_keys, 1, _MIN_MISSPELLING_SIMILARITY):
            raise InputError(
                f"{message} Did you mean {matches[0]}? If it appears only later, list both keys."
            )
        logging.getLogger("headstart").warning(
            "%s They had these keys: %.300s. The run fails at its end if no episode has that key.",
            message,
            ", ".join(sorted(recorder.seen_keys)) or "none",
        )
