"""The base classes of a prior's components, and the protocols of the objects that they build for a task."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, ClassVar, Protocol, cast

import numpy as np
import pydantic

from headstart.base.errors import InputError
from headstart.base.settings import Settings
from headstart.jit import optional_method, part
from headstart.spaces import Actions, Spaces
from headstart.step import Step, copy_into


def _convert_tensors(values: object) -> object:
    if hasattr(values, "state_dict"):
        values = values.state_dict()
    if not isinstance(values, Mapping):
        return values
    return {
        name: value.numpy(force=True).copy() if hasattr(value, "numpy") else np.asarray(value)
        for name, value in values.items()
    }


StateDict = Annotated[dict[str, np.ndarray], pydantic.BeforeValidator(_convert_tensors)]
"""The type of a component's field of named arrays. It also copies a torch module or `state_dict`."""


class Repertoire(Protocol):
    """The action set of a task. A choice is an index into the primitive actions, followed by the skills."""

    primitive_count: int
    """The number of primitive actions. A continuous action space counts as one."""
    choices: int
    """The number of primitive actions plus the number of skills."""

    def is_available(self, choice: int, state: int, features: np.ndarray) -> bool:
        """Return whether `choice` can start in the state with the index `state` and these `features`."""

    def write_action(self, step: Step, rng: np.random.Generator) -> None:
        """Set `step.action` or `step.control` for `step.choice`, which has run for `step.elapsed` steps.

        The control of a continuous primitive is left as the agent or the exploration policy wrote it.
        """

    def should_terminate(self, step: Step, rng: np.random.Generator) -> bool:
        """Return whether `step.choice` terminates in the state that the step reached."""


@part
class Maskable:
    """The base class of action sets whose primitive actions follow the environment's action mask."""

    action_mask: np.ndarray = field(default_factory=lambda: np.ones(0, bool), kw_only=True)
    """Whether each primitive action is allowed. It is empty if the environment has no mask.

    During `Agent.learn` it describes the state that the step reached.
    """
    previous_action_mask: np.ndarray = field(default_factory=lambda: np.ones(0, bool), kw_only=True)
    """A copy of `action_mask` from the state in which the latest step started."""
    start_mask: np.ndarray = field(default_factory=lambda: np.ones(0, bool), kw_only=True)
    """Whether each choice was available where the explorer's latest choice started. Empty without a mask."""

    def bind_action_mask(self, action_mask: np.ndarray) -> None:
        """Share the array that a `Dynamics` updates in place."""
        self.action_mask = action_mask
        self.previous_action_mask = action_mask.copy()
        self.start_mask = np.ones(cast(Repertoire, self).choices if len(action_mask) else 0, bool)

    def record_action(self: Any, step: Step) -> None:
        """Reject an illegal `step.action`, and copy the masks that the environment's step will overwrite."""
        if not self.action_mask[step.action]:
            raise InputError(
                "The learner or the explorer chose an action that the environment's action mask forbids. "
                "Make its `choose` return only choices for which repertoire.is_available is true, use a "
                "built-in one, or set env.action_masks=false to ignore masks."
            )
        copy_into(self.previous_action_mask, self.action_mask)
        if step.explored and step.elapsed == 0:
            for choice in range(len(self.start_mask)):
                self.start_mask[choice] = self.is_available(choice, step.state, step.features)

    def copy_start_mask(self, target: np.ndarray) -> None:
        """Copy `start_mask` to `target`, which is unchanged if the environment has no mask."""
        copy_into(target, self.start_mask)

    def is_allowed(self, action: int) -> bool:
        """Return whether the environment accepts the primitive `action` in its current state."""
        return len(self.action_mask) == 0 or self.action_mask[action]


def bind_action_mask(repertoire: Repertoire, action_mask: np.ndarray) -> None:
    """Make `repertoire` follow `action_mask`, or raise `InputError` if it cannot. An empty mask is none."""
    if isinstance(repertoire, Maskable):
        repertoire.bind_action_mask(action_mask)
    elif len(action_mask):
        raise InputError(
            f"The environment has an action mask, which {type(repertoire).__name__} cannot follow. "
            "Derive it from Maskable, or use macros or options."
        )


@optional_method
def copy_start_mask(repertoire: Repertoire, target: np.ndarray) -> None:
    """Call `Maskable.copy_start_mask` if `repertoire` has it."""
    repertoire.copy_start_mask(target)  # type: ignore[attr-defined]


class ExplorationPolicy(Protocol):
    """The mutable state and the behavior of an explorer during one lifetime."""

    def should_explore(self, step: Step, epsilon: float, rng: np.random.Generator) -> bool:
        """Return whether this policy makes the next choice. `epsilon` is the agent's exploration rate."""

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        """Return an available choice or `DEFER_TO_AGENT`. Set `step.control` for a continuous primitive."""

    def observe_choice(self, step: Step, repertoire: Repertoire) -> None:
        """Observe `step.choice`, whether this policy or the agent selected it."""


class RewardFunction(Protocol):
    """The state and the behavior of a reward transform during one lifetime."""

    def transform_reward(self, step: Step) -> float:
        """Return the reward that the agent learns from, given the environment's in `step.reward`."""


class Component(Settings):
    """One element of a prior. Its fields are numbers, strings and arrays, so loading it runs no code."""

    role: ClassVar[str]
    """The purpose that the component serves for a learner. A prior has at most one component per role."""
    kind: ClassVar[str]
    """The name under which the class is registered and stored."""
    kinds: ClassVar[dict[str, type[Component]]] = {}
    """The registry of component classes, by `kind`. Defining a subclass with a `kind` adds it."""
    uses_features: ClassVar[bool] = False
    """Whether the component reads the features of states, which must then mean the same in every task."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not isinstance(vars(cls).get("kind"), str):
            return
        registered_class = Component.kinds.get(cls.kind, cls)
        module_name = registered_class.__module__
        if module_name.startswith("headstart.") and module_name != cls.__module__:
            raise InputError(f"{cls.__name__}.kind={cls.kind!r} is a built-in kind. Choose another name.")
        Component.kinds[cls.kind] = cls

    @property
    def is_empty(self) -> bool:
        """Whether a learner behaves the same without this component."""
        return False

    def check(self, spaces: Spaces) -> None:
        """Raise `InputError` if the component cannot be used on a task with `spaces`."""

    def to_tree(self) -> dict[str, Any]:
        """Return the component's `kind` and its fields, as plain data and arrays."""
        cls = type(self)
        if "kind" not in vars(cls):
            raise InputError(f"The component {cls.__name__} cannot be stored. Define `kind` in that class.")
        return {"kind": self.kind, **self.model_dump()}


class Skills(Component):
    """Temporally extended actions, which are added to a task's primitive actions."""

    role: ClassVar[str] = "skills"

    @abstractmethod
    def get_names(self, actions: Actions) -> list[str]:
        """Return a short name for each skill, given the action space `actions`."""

    @abstractmethod
    def build(self, spaces: Spaces) -> Repertoire:
        """Return the action set for a task with `spaces`, or raise `InputError` if they are incompatible."""


class Explorer(Component):
    """An exploration strategy, which decides when to override the agent and which choice to make then."""

    role: ClassVar[str] = "explorer"

    @abstractmethod
    def build(self, spaces: Spaces, repertoire: Repertoire) -> ExplorationPolicy:
        """Return the policy for a task with `spaces`, or raise `InputError` if they are incompatible."""


class InitialParameters(Component):
    """The parameters with which the learner is initialized."""

    role: ClassVar[str] = "parameters"
    kind: ClassVar[str] = "parameters"
    arrays: StateDict
    """The arrays, under the names that the agent's `parameters()` gives them."""

    @property
    def is_empty(self) -> bool:
        """Whether there are no arrays."""
        return not self.arrays


class RewardTransform(Component):
    """A change to the reward that the agent learns from. The scored return stays the environment's."""

    role: ClassVar[str] = "reward_transform"

    @abstractmethod
    def build(self, spaces: Spaces, gamma: float) -> RewardFunction:
        """Return the reward function for a task with `spaces` and a learner with the discount `gamma`."""


class UnregisteredComponent(Component):
    """A stored component whose class is not imported. Its prior loads, but no learner can use it."""

    stored_role: str
    """The role under which the component was stored."""
    tree: dict[str, Any]
    """The stored `kind` and fields."""

    @property
    def role(self) -> str:  # type: ignore[override]
        """The role under which the component was stored."""
        return self.stored_role

    @property
    def kind(self) -> str:  # type: ignore[override]
        """The stored `kind`, which no imported class has."""
        return str(self.tree["kind"])

    def check(self, spaces: Spaces) -> None:
        """Raise `InputError`, since the component cannot be used on any task."""
        raise InputError(
            f"The prior's {self.role} has the unknown kind {self.kind!r}. "
            "Import the module that defines that component before loading the prior."
        )

    def to_tree(self) -> dict[str, Any]:
        """Return the stored tree unchanged."""
        return self.tree
