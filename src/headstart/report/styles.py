"""The style of figures, and the color, dashes and markers that distinguish an arm's curve."""

import dataclasses
import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, override

import matplotlib
from matplotlib.figure import Figure

from headstart.report.collection import ArmResults

STYLE: Any = {
    "text.parse_math": False,  # a $ in an arm's name is a dollar sign
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "pdf.fonttype": 42,
}
# Okabe and Ito's palette, then three of Paul Tol's muted colors. Both are designed for color blindness.
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933"]
PNG_DPI = 130

_MARKERS_PER_CURVE = 7
_MARKER_SIZE = 4.5


class StyledFigure(Figure):
    """A figure that keeps `STYLE` wherever it is saved, and that a notebook displays without pyplot."""

    @override
    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(STYLE):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=PNG_DPI)
        return buffer.getvalue()


@dataclass(frozen=True)
class CurveStyle:
    """The appearance of a curve. Equal curves stay visible through their dashes and staggered markers."""

    color: str
    dashes: tuple[float, ...] = ()
    """The lengths of the dashes and the gaps. It is empty for a solid line."""
    marker: str = "o"
    index: int = 0
    """The curve's index among those of its axes."""
    curve_count: int = 1

    def build_line_options(self, point_count: int) -> dict[str, Any]:
        """Return the arguments of `Axes.plot` for a curve with `point_count` points."""
        options = {
            "color": self.color,
            "linestyle": (0, self.dashes) if self.dashes else "-",
            "linewidth": 1.3,
            "marker": self.marker,
            "markersize": _MARKER_SIZE,
            "zorder": 2.5 if self.dashes else 2,  # a solid line shows through the gaps of a dashed one
        }
        if point_count < 2 * self.curve_count:  # too few points to stagger, so hollow markers are nested
            return options | {"markerfacecolor": "none", "markersize": _MARKER_SIZE + 1.5 * self.index}
        stride = max(point_count // _MARKERS_PER_CURVE, self.curve_count)
        return options | {"markevery": (self.index * stride // self.curve_count, stride)}


_BASELINE_STYLES = [CurveStyle("#222222", (4, 2), "x"), CurveStyle("#888888", (2, 2), "+")]
_DASHES = [
    (),
    (7, 2),
    (5, 1.5, 1, 1.5),
    (3, 1.5),
    (10, 3),
    (5, 1.5, 1, 1.5, 1, 1.5),
    (8, 2, 3, 2),
    (4, 4),
    (12, 2),
]
_COLOR_STYLES = [CurveStyle(*fields) for fields in zip(COLORS, _DASHES, "os^Dv<>ph", strict=True)]


def assign_styles(
    arms: list[ArmResults], report_arms: Iterable[ArmResults] = ()
) -> dict[ArmResults, CurveStyle]:
    """Return the styles of the `arms` of one figure. Baselines are gray.

    If there are enough styles for all `report_arms`, each name has the same style in every figure.
    """
    arms_by_name = {arm.name: arm for arm in (*report_arms, *arms)}
    if len(arms_by_name) > len(_BASELINE_STYLES) + len(_COLOR_STYLES):
        arms_by_name = {arm.name: arm for arm in arms}
    gray_styles = list(_BASELINE_STYLES)
    color_styles = list(_COLOR_STYLES)
    styles = {}
    for name, arm in arms_by_name.items():
        is_gray = gray_styles and (arm.is_baseline or not color_styles)
        styles[name] = (gray_styles if is_gray else color_styles).pop(0)
    return {
        arm: dataclasses.replace(styles[arm.name], index=index, curve_count=len(arms))
        for index, arm in enumerate(arms)
    }
