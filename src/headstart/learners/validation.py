"""The check that a user's learner builds an agent with the hooks that the loop calls."""

import contextlib

from headstart.base.errors import InputError
from headstart.base.global_generators import preserve_global_generators
from headstart.base.hooks import check_protocol, is_built_in
from headstart.base.seeding import make_rng
from headstart.learners.base import Agent, Learner
from headstart.priors.prior import Prior
from headstart.spaces import Spaces


def check_agent(learner: Learner, spaces: Spaces, needs_parameters: bool) -> None:
    """Raise `InputError` if the agent of a user's `learner` does not implement `Agent`."""
    if is_built_in(type(learner)) or learner.backend != "loop":
        return
    prior = Prior(spaces.actions)
    rng = make_rng("check")
    agents = []
    # The learner may need a component that only the method's prior has.
    with preserve_global_generators(), contextlib.suppress(Exception):
        agents.append(learner.build(spaces, learner.build_repertoire(spaces, prior, rng), prior, rng))
    for agent in agents:
        if agent is None:
            raise InputError(f"{type(learner).__name__}.build returned None. Return the agent.")
        names = ["choose", "learn", "parameters"] if needs_parameters else ["choose", "learn"]
        instance_names = getattr(agent, "__dict__", ())
        required_names = [name for name in names if name not in instance_names]
        check_protocol(type(agent), Agent, required_names, "on_episode_start", "get_diagnostics")
        if not hasattr(agent, "epsilon"):
            raise InputError(
                f"{type(agent).__name__} has no epsilon, the probability that the explorer makes a choice. "
                "Set epsilon = 0.0 if the agent explores by itself."
            )
