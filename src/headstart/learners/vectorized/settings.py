"""The settings that select the vectorized backend, for the learners that have an agent on both backends."""

import pkgutil
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.budget import Budget
from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.learners.neural import NeuralLearner
from headstart.learners.vectorized.base import VectorAgent
from headstart.priors.base import Component, Repertoire
from headstart.priors.losses import LossTerm
from headstart.priors.prior import Prior
from headstart.spaces import Spaces


class VectorizableLearner(NeuralLearner):
    """A learner that has a compiled agent for one environment, and a torch agent for several."""

    n_envs: Annotated[int, Field(ge=1, le=4096)] | None = None
    """The number of copies of the task that the vectorized backend steps together.

    Null means one environment, which runs compiled unless another setting or a loss term needs torch.
    """
    torch_threads: Annotated[int, Field(ge=1, le=256)] = 1
    """With n_envs: the number of CPU threads for the networks of one lifetime. It changes their rounding."""
    cuda_graphs: bool | None = None
    """With device=cuda: whether to replay acting and updates as CUDA graphs.

    Null means true, unless there is a custom module or a loss term that does not declare support.
    """

    vector_agent: ClassVar[str | None] = None
    """The import path of the torch agent's class. A subclass that overrides `build` does not inherit it."""

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        if "build" in vars(cls) and "vector_agent" not in vars(cls):
            cls.vector_agent = None

    @property
    def supports_cuda(self) -> bool:
        return self.vector_agent is not None or super().supports_cuda

    @property
    def needs_vector_agent(self) -> bool:
        """Whether a setting other than `n_envs` selects the vectorized backend."""
        return self.device != "cpu" and self.vector_agent is not None

    def get_env_count(self, spaces: Spaces, prior: Prior) -> int | None:
        if self.needs_vector_agent or LossTerm.role in prior.components:
            return self.n_envs or 1  # one copy trains as the compiled agent does, so the two are comparable
        return self.n_envs

    def can_consume(self, component_type: type[Component], spaces: Spaces) -> bool:
        if issubclass(component_type, LossTerm) and self.vector_agent:
            return True
        return super().can_consume(component_type, spaces)

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive = super().find_inactive_settings(spaces)
        if self.n_envs is None and not self.needs_vector_agent:
            inactive["torch_threads"] = "without n_envs"
        if self.device == "cpu":
            inactive["cuda_graphs"] = "with device=cpu"
        return inactive

    def check_build(self, spaces: Spaces, prior: Prior) -> None:
        if env_count := self.get_env_count(spaces, prior):
            from headstart.networks.flat_module import check_device

            check_device(self.device)
            learner = self.replace({"device": "cpu"})  # the planning process must not keep memory on the GPU
            repertoire = prior.skills.build(spaces)
            learner.build_vectorized(spaces, repertoire, prior, make_rng("check"), Budget(1), env_count, True)
        else:
            super().check_build(spaces, prior)

    def build_vectorized(
        self,
        spaces: Spaces,
        repertoire: Repertoire,
        prior: Prior,
        rng: np.random.Generator,
        budget: Budget,
        env_count: int,
        learning: bool,
    ) -> VectorAgent:
        """Return a new agent for `env_count` copies of a task, initialized from `prior.parameters`.

        If `learning` is false, the agent only chooses, so it needs no buffers and no optimizer.
        """
        if self.vector_agent is None:
            raise InputError(
                f"learner={self.name} overrides `build`, so it runs one environment. Remove learner.n_envs."
            )
        agent_class = pkgutil.resolve_name(self.vector_agent)
        return agent_class(self, spaces, repertoire, prior, rng, env_count, learning)
