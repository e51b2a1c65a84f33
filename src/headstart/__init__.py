"""Measure how much experience on earlier tasks speeds up reinforcement learning on new ones."""

import importlib
from typing import Any

import gymnasium

from headstart.base.dependencies.audit import install_hook

__version__ = "0.2.0"

install_hook()  # before the user's modules are imported, since they may read files during import

# Public names, by the module that defines them. Each is imported on first use.
_PUBLIC = {
    "api": ["compare"],
    "base.budget": ["Budget"],
    "base.errors": ["HeadstartError", "InputError"],
    "envs.base": ["Env"],
    "envs.control.animat": ["Animat"],
    "envs.control.cartpole": ["CartPole", "ContinuousCartPole"],
    "envs.control.lunar_lander": ["LunarLander"],
    "envs.control.mountain_car": ["MountainCar"],
    "envs.control.mujoco": ["Ant", "Hopper"],
    "envs.control.pendulum": ["Pendulum"],
    "envs.gymnasium.env": ["Gymnasium"],
    "envs.pixels.atari": ["Amidar", "Breakout"],
    "envs.pixels.driving": ["Driving"],
    "envs.tabular.chain": ["Chain"],
    "envs.tabular.dark_room": ["DarkRoom"],
    "envs.tabular.dragon_age": ["DragonAge"],
    "envs.tabular.mazes": ["FourRooms", "Gridworld"],
    "envs.tasks": ["Tasks"],
    "execution.jobs": ["Job"],
    "integrations.sb3.learner": ["SB3"],
    "jit": ["part"],
    "learners.base": ["Learner"],
    "learners.external.learner": ["ExternalLearner"],
    "learners.off_policy.dpg": ["DPG"],
    "learners.off_policy.dqn": ["DQN"],
    "learners.off_policy.sac": ["SAC"],
    "learners.on_policy.policy_gradient": ["A3C", "PPO", "Reinforce"],
    "learners.option_critic.learner": ["OptionCritic"],
    "learners.tabular.q_learning": ["QLearning"],
    "learners.tabular.rmax.learner": ["RMax"],
    "methods.base": ["Method"],
    "methods.baselines.exploration": ["CountBonus", "EmptyModel", "RepeatMacros"],
    "methods.baselines.source_free": ["EdgeSkills", "EzGreedy", "GivenMacros", "NoPrior", "RandomMacros"],
    "methods.composite.auto": ["Auto"],
    "methods.composite.combined": ["Combined"],
    "methods.macros.compression.byte_pairs": ["BytePairMacros"],
    "methods.macros.compression.methods": ["HuffmanMacros", "LzwMacros"],
    "methods.macros.method": ["Macros"],
    "methods.macros.search.method": ["SearchedMacros"],
    "methods.meta.advisor.meta_mdp": ["MetaMdp"],
    "methods.meta.advisor.method": ["Advisor", "Uniform"],
    "methods.meta.fine_tune": ["FineTune"],
    "methods.meta.maml.method": ["Maml"],
    "methods.meta.pooled": ["Pooled"],
    "methods.options.eigenoptions.method": ["Eigenoptions"],
    "methods.options.mdl": ["DescribedOptions"],
    "methods.options.method": ["LearnedOptions", "RandomOptions"],
    "methods.options.option_critic": ["AdaptedOptions"],
    "methods.source": ["Source"],
    "methods.value_transfer.action_values": ["MaxQInit"],
    "methods.value_transfer.model": ["ModelTransfer"],
    "priors.base": ["Component", "Explorer", "InitialParameters", "RewardTransform", "Skills", "StateDict"],
    "priors.exploration.explorers": ["Weighted"],
    "priors.losses": ["LossContext", "LossTerm", "Minibatch", "PolicyOutputs"],
    "priors.loading": ["load"],
    "priors.model": ["PooledModel"],
    "priors.prior": ["Prior"],
    "priors.skills.control_macros": ["ControlMacroSet"],
    "priors.skills.macros": ["MacroSet"],
    "priors.state_dicts": ["restore_module"],
    "reproduction.report": ["Report"],
    "runs": ["Run", "Sweep", "build_report", "open_run"],
}
_MODULES_BY_NAME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULES_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'headstart' has no attribute {name!r}")
    return getattr(importlib.import_module(f"headstart.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES_BY_NAME]


for _family in (
    *("Chain", "Gridworld", "FourRooms", "DragonAge", "DarkRoom"),
    *("Animat", "CartPole", "ContinuousCartPole", "MountainCar", "Pendulum", "LunarLander", "Hopper", "Ant"),
    *("Breakout", "Amidar", "Driving"),
):
    gymnasium.register(
        f"headstart/{_family}-v0",
        "headstart.envs.task_env:make_task_env",
        kwargs={"family": f"headstart:{_family}"},
    )
