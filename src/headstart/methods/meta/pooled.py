"""Multi-task pretraining: the control that shows whether meta-learning adds anything."""

from typing import Literal, cast

import numpy as np

from headstart.base.errors import InputError
from headstart.learners.base import Learner
from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.learners.on_policy.policy_gradient import PPO, PolicyGradient
from headstart.methods.meta.advisor.method import ScheduledMethod
from headstart.methods.meta.fine_tune import Pretraining, summarize_returns
from headstart.methods.meta.meta_rollout import export_explorer
from headstart.methods.source import Source
from headstart.priors.base import Component, InitialParameters
from headstart.priors.exploration.advice import AdvisorExplorer
from headstart.priors.prior import Prior


class Pooled(Pretraining, ScheduledMethod):
    """Multi-task pretraining: one agent trains for an episode on each source task in turn."""

    name: str = "pooled"
    use: Literal["explorer", "start"] = "explorer"
    """How the agent is transferred: as an explorer on the epsilon schedule, or as by method=fine_tune."""

    @property
    def provides(self) -> tuple[type[Component], ...]:  # type: ignore[override]
        return (InitialParameters,) if self.use == "start" else (AdvisorExplorer,)

    @property
    def initializes_learner(self) -> bool:
        return self.use == "start"

    def select_base_learner(self, source: Source) -> Learner:
        """Return the run's learner, or PPO if `use=explorer` and that learner has no compiled policy."""
        learner = super().select_base_learner(source)
        if self.use == "start" or learner.has_compiled_policy:
            return learner
        approximator = "conv" if source.tasks[0].env.get_spaces().frame_count else "mlp"
        return PPO(gamma=learner.gamma).replace({"approximator": approximator})

    def check(self, source: Source) -> None:
        super().check(source)
        if self.use == "explorer":
            learner = cast(PolicyGradient, self.build_pretraining_learner(source))
            if learner.approximator == "torch" or learner.share_features_extractor:
                raise InputError(
                    "A pooled explorer supports neither share_features_extractor=true nor "
                    "approximator=torch. Use method=fine_tune."
                )

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        if self.use == "start":
            return self.pretrain_parameters(source)
        lifetime = self.train_round_robin(source)
        explorer = export_explorer(
            cast(PolicyAgent, lifetime.agent),
            self.build_pretraining_learner(source),
            **self.get_schedule_settings(),
        )
        details = summarize_returns(lifetime.get_episode_log()["returns"], source)
        return Prior(source.actions, explorer=explorer, details=details)
