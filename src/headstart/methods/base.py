"""The interface that every transfer method implements."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from headstart.base.provenance import Provenance
from headstart.base.settings import Settings
from headstart.learners.base import Learner
from headstart.methods.source import Source
from headstart.priors.base import Component
from headstart.priors.prior import Prior

if TYPE_CHECKING:
    from headstart.methods.meta.meta_rollout import TrajectorySegment


class PriorUpdater(Protocol):
    """A method's state in the sequential protocol. It receives finished episodes, never a job or a task."""

    def get_prior(self) -> Prior:
        """Return the current prior, whose explorer is an `AdvisorExplorer`."""

    def update_prior(self, segment: TrajectorySegment) -> None:
        """Update the prior from the finished episodes in `segment`."""

    def get_state(self) -> Any:
        """Return the objects that `update_prior` modifies in place, for checkpoints."""


class Method(Settings):
    """The settings of a transfer method. A subclass implements `extract`, and overrides the class flags."""

    name: str
    """The method's name, which labels its arm in reports."""

    provides: ClassVar[tuple[type[Component], ...]] = ()
    """The component classes in the prior, if known, so that a learner can reject them before training."""
    uses_source: ClassVar[bool] = True
    """Whether the prior depends on the source tasks, and therefore on the `source` settings."""
    uses_features: ClassVar[bool] = False
    """Whether the prior reads state features, which must then have the same meaning in every task."""
    supports_images: ClassVar[bool] = True
    """Whether the method supports image observations."""
    updates_prior: ClassVar[bool] = False
    """Whether the method implements `start_updates`, which replaces `extract` in the sequential protocol."""
    is_baseline: ClassVar[bool] = False
    """Whether the method represents the learner without a prior."""
    learns_from_demonstrations: ClassVar[bool] = False
    """Whether `source.episodes()` is sufficient input, so that `demos=` can replace source training."""

    source_free_variant: ClassVar[str] = ""
    """The name of a method with the same machinery and no source data, which `control=true` tries too."""
    budget_section: ClassVar[str] = ""
    """`source` or `eval`, if the method has an `episodes` setting whose null means that section's budget."""
    members: ClassVar[str] = ""
    """The name of the setting that lists member methods, if any. Each member gets its own default config."""

    def get_identity(self) -> list[Any]:
        """Return the code and the settings that determine the behavior of the method and its members."""
        member_identities = [member.get_identity() for member in getattr(self, self.members, ())]
        return [*super().get_identity(), member_identities]

    @property
    def provenance(self) -> Provenance:
        """The source tasks and the cost of any experience that the method imports from outside the run."""
        return {}

    @property
    def has_known_origin(self) -> bool:
        """Whether all the experience that the prior depends on is accounted for."""
        return True

    @property
    def initializes_learner(self) -> bool:
        """Whether the prior contains initial parameters for the run's learner."""
        return False

    def get_learner(self, learner: Learner) -> Learner:
        """Return the learner that uses the prior: the run's `learner`, unless the method supplies one."""
        return learner

    def check(self, source: Source) -> None:
        """Raise `InputError` if the method is incompatible with `source.tasks` or `source.learner`.

        This is called before any training, so it cannot use solutions or demonstrations.
        """

    @abstractmethod
    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        """Return the prior. `source` counts every environment step that the extraction takes."""

    def start_updates(self, source: Source, rng: np.random.Generator) -> PriorUpdater:
        """Return the state that the sequential protocol updates after each finished episode."""
        raise NotImplementedError
