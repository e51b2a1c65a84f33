"""The settings of soft actor-critic (Haarnoja et al. 2018)."""

import math
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.settings import NonNegativeInt, PositiveFloat, PositiveInt
from headstart.learners.neural import load_parameters
from headstart.learners.off_policy.continuous import ContinuousLearner
from headstart.learners.off_policy.sac_agent import SacAgent
from headstart.learners.vectorized.settings import VectorizableLearner
from headstart.networks.adam import AdamParameters
from headstart.networks.normalization import Scaling
from headstart.priors.base import Repertoire
from headstart.priors.prior import Prior
from headstart.spaces import Spaces

_AUTO_PREFIX = "auto_"


class SAC(ContinuousLearner, VectorizableLearner):
    """Soft actor-critic (Haarnoja et al. 2018) for continuous actions, with a learned entropy coefficient."""

    name: str = "sac"
    net_arch: tuple[PositiveInt, ...] = (256, 256)
    activation_fn: Literal["tanh", "relu"] = "relu"
    weight_init: Literal["orthogonal", "uniform"] = "uniform"
    scaling: Scaling = "bounds"
    learning_rate: PositiveFloat = 3e-4
    max_grad_norm: PositiveFloat | None = None
    buffer_size: PositiveInt = 300_000
    batch_size: Annotated[int, Field(ge=1, le=2**16)] = 256
    learning_starts: NonNegativeInt = 100
    train_freq: PositiveInt = 1
    target_update_interval: PositiveInt = 1
    """The number of gradient steps between updates of the target networks."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.005
    ent_coef: float | str = "auto"
    """The entropy coefficient: a positive constant, auto (learned from 1), or auto_0.1 (learned from 0.1)."""
    target_entropy: float | Literal["auto"] = "auto"
    """The entropy that a learned ent_coef aims for. auto means minus the number of action dimensions."""

    vector_agent: ClassVar = "headstart.learners.vectorized.sac:VectorSacAgent"

    @pydantic.field_validator("ent_coef")
    @classmethod
    def _validate_ent_coef(cls, value: float | str) -> float | str:
        if value == "auto":
            return value
        try:
            initial_value = float(str(value).removeprefix(_AUTO_PREFIX))
        except ValueError:
            initial_value = math.nan
        if not 0 < initial_value < math.inf:
            raise ValueError("expected a positive number, auto, or auto_ and a positive number")
        return value if str(value).startswith(_AUTO_PREFIX) else initial_value

    @property
    def learns_ent_coef(self) -> bool:
        """Whether the entropy coefficient is trained."""
        return isinstance(self.ent_coef, str)

    @property
    def initial_ent_coef(self) -> float:
        """The entropy coefficient before any training."""
        return 1.0 if self.ent_coef == "auto" else float(str(self.ent_coef).removeprefix(_AUTO_PREFIX))

    def get_target_entropy(self, spaces: Spaces) -> float:
        """Return `target_entropy`, for actions whose bounds are scaled to -1 and 1."""
        return -len(spaces.actions.low) if self.target_entropy == "auto" else self.target_entropy

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive = super().find_inactive_settings(spaces)
        if not self.learns_ent_coef:
            inactive["target_entropy"] = "with a constant ent_coef"
        return inactive

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> SacAgent:
        action_dim = len(spaces.actions.low)
        skill_count = self.count_skill_outputs(repertoire)
        critics: dict[str, Any] = {
            name: self.build_network(spaces, 1 + skill_count, rng, control_count=action_dim)
            for name in ("critic_0", "critic_1", "target_critic_0", "target_critic_1")
        }
        initial_log_ent_coef = np.log([self.initial_ent_coef])
        agent = SacAgent(
            **self.build_agent_fields(spaces, repertoire, prior.parameters, prior.explorer is not None),
            **critics,
            choice_count=repertoire.choices,
            actor=self.build_network(spaces, 2 * action_dim, rng),
            log_ent_coef=AdamParameters.from_values(initial_log_ent_coef, self.build_adam_config()),
            learns_ent_coef=self.learns_ent_coef,
            target_entropy=self.get_target_entropy(spaces),
            noise_rng=np.random.default_rng(rng.integers(2**63)),
        )
        load_parameters(prior.parameters, agent.get_named_modules(), skill_count, repertoire.primitive_count)
        if not self.learns_ent_coef:  # a constant is not replaced by the prior's value
            agent.log_ent_coef.set_flat_parameters(initial_log_ent_coef)
        agent.target_critic_0.set_flat_parameters(agent.critic_0.get_flat_parameters())
        agent.target_critic_1.set_flat_parameters(agent.critic_1.get_flat_parameters())
        return agent
