"""The additional tables and figures that a caller can add to a report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headstart.report.collection import EnvResults
from headstart.report.tables import CaptionedTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class CaptionedBuilder[Output]:
    """A function that builds a table or a figure for a group, with the caption of its output."""

    build: Callable[[EnvResults], Output]
    caption: str

    def __call__(self, group: EnvResults) -> Output:
        return self.build(group)


type Plotters = Mapping[str, CaptionedBuilder[Figure | None]]
"""By file name without a suffix. A plotter returns None if its figure does not apply to the group."""


@dataclass(frozen=True)
class Supplement:
    """The content of a report beyond the tables and figures that every report has."""

    tables: list[CaptionedTable]
    """Tables for HTML, Markdown and LaTeX."""
    verdict_tables: list[CaptionedTable]
    """Tables for HTML and Markdown only."""
    get_plotters: Callable[[EnvResults], Plotters]
    """Returns the plotters of a group's additional figures."""
