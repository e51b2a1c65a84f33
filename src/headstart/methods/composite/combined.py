"""The method that merges the priors of several methods."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.methods.base import Method
from headstart.methods.extraction import MemberMethod, check_method, extract
from headstart.methods.source import Source
from headstart.priors.prior import Prior


class Combined(Method):
    """Several methods, run in order, whose priors are merged.

    An advisor or a search is trained with the prior that the preceding methods produced.
    """

    name: str = "combined"
    parts: Annotated[tuple[MemberMethod, ...], Field(min_length=1, max_length=8)]
    """The methods, each a name or a mapping with a name. A later component replaces one of the same kind."""

    members: ClassVar[str] = "parts"

    @property
    def uses_features(self) -> bool:  # type: ignore[override]
        return any(part.uses_features for part in self.parts)

    def check(self, source: Source) -> None:
        for part in self.parts:
            check_member(part, source)

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        prior = source.base_prior
        for part in self.parts:
            child = source.create_child(base_prior=prior)
            prior = extract(part, child)
            source.add_records(child.notes, child.remarks, child.curves)
        return prior


def check_member(method: Method, source: Source) -> None:
    """Raise `InputError` if `method` cannot be a member of a composite method on `source`."""
    if method.get_learner(source.learner) != source.learner:
        raise InputError(f"{method.name} supplies its own learner, so it cannot be part of another method.")
    check_method(method, source)
