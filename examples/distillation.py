"""Your own loss term: a new policy imitates a teacher that was trained on the source tasks."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch

import headstart


class TeacherLoss(headstart.LossTerm):
    """The cross-entropy from the teacher's policy, with a weight that decays to 0 over the budget."""

    kind: ClassVar[str] = "teacher_loss"
    teacher: headstart.StateDict
    """The parameters of the teacher, which is an agent of the run's learner."""
    weight: float
    """The initial weight of the term."""

    def build(self, context: headstart.LossContext) -> Callable[..., torch.Tensor]:
        teacher = context.load_policy(self.teacher)

        def compute_loss(minibatch: headstart.Minibatch, outputs: headstart.PolicyOutputs) -> torch.Tensor:
            student_logits = outputs.logits
            teacher_logits = teacher(minibatch).logits
            assert student_logits is not None and teacher_logits is not None
            cross_entropy = torch.nn.functional.cross_entropy(student_logits, teacher_logits.softmax(1))
            return self.weight * (1 - minibatch.progress) * cross_entropy

        return compute_loss


class Distillation(headstart.FineTune):
    """Multi-task pretraining, whose agent is a teacher instead of the initial parameters."""

    name: str = "distillation"
    weight: float = 1.0
    """The initial weight of the distillation loss."""

    provides: ClassVar = (TeacherLoss,)

    def check(self, source: headstart.Source) -> None:
        super().check(source)
        if not (isinstance(source.learner, headstart.PPO) and source.actions.discrete):
            raise headstart.InputError("method=distillation needs learner=ppo and discrete actions.")

    def extract(self, source: headstart.Source, rng: np.random.Generator) -> headstart.Prior:
        teacher = super().extract(source, rng).parameters
        return headstart.Prior(source.actions, components=[TeacherLoss(teacher=teacher, weight=self.weight)])
