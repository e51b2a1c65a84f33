"""Writing a report with the published values, verdicts and figures of its presets."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.base.errors import InputError
from headstart.base.serialization import expand_path
from headstart.report import latex, tables
from headstart.report.build import build_report
from headstart.report.collection import EnvResults, ReportData
from headstart.report.document import PAPER_TABLES, ReportDocument
from headstart.report.supplement import Plotters, Supplement
from headstart.reproduction import claims

if TYPE_CHECKING:
    import pyarrow
    from matplotlib.figure import Figure

_MAX_DISPLAYED_ENV_COUNT = 3


def write_report(report_data: ReportData, output_directory: Path) -> None:
    """Write the report, including what its presets request, to `output_directory`."""
    supplement = Supplement(
        tables=claims.build_preset_tables(report_data),
        verdict_tables=claims.build_verdict_tables(report_data),
        get_plotters=get_preset_plotters,
    )
    build_report(report_data, supplement, output_directory)


def get_preset_plotters(group: EnvResults) -> Plotters:
    """Return the plotters of the figures that the group's presets request."""
    from headstart.reproduction.paper_figures import FIGURES  # which imports Matplotlib

    names = {name for preset in group.presets for name in preset.figures}
    return {name: FIGURES[name] for name in sorted(names & FIGURES.keys())}


class Report:
    """The tables and figures over some runs, as `build_report` returns them."""

    def __init__(self, report_data: ReportData, owners: Sequence[object] = ()) -> None:
        """`owners` are the objects that keep the runs' temporary directories from being deleted."""
        self._report_data = report_data
        self._document = ReportDocument(report_data)
        self._owners = owners

    def __repr__(self) -> str:
        return f"<Report: {self.answer}>"

    def _repr_html_(self) -> str:
        from headstart.report import figure_export  # which imports Matplotlib

        document = self._document
        groups = [group for group in self._report_data.groups if any(arm.seed_results for arm in group.arms)]
        table_names = ["overview"]
        figures = [("profiles", self.plot_figure("profiles"))] if document.aggregates.arms else []
        if len(groups) <= _MAX_DISPLAYED_ENV_COUNT:
            table_names = ["comparison"]
            figures += [("curves", self.plot_figure("curves", group.title)) for group in groups]
        return document.to_html(
            "notebook.html",
            tables=document.list_tables("aggregate", "normalization", *table_names),
            images=[figure_export.render_image(name, figure) for name, figure in figures],
        )

    @property
    def answer(self) -> str:
        """The sentence that opens the report."""
        return self._document.answer

    @property
    def warnings(self) -> list[str]:
        """The report's warnings."""
        return self._report_data.warnings

    @property
    def table(self) -> pyarrow.Table:
        """The content of table.csv, with a row for each environment and arm. An unknown number is NaN."""
        import pyarrow

        rows = tables.compute_rows(self._report_data)
        names = dict.fromkeys(name for row in rows for name in row)
        return pyarrow.table({name: [row.get(name, float("nan")) for row in rows] for name in names})

    def to_latex(self, name: str | None = None) -> str:
        """Return the content of table.tex, or only the tables called `name`, such as `comparison`."""
        if name is None:
            supplement_tables = claims.build_preset_tables(self._report_data)
            return ReportDocument(self._report_data, supplement_tables).to_latex()
        names = [each for each in (*PAPER_TABLES, "means", "tuning") if self._document.list_tables(each)]
        if name not in names:
            raise InputError(f"The report has no table {name!r}. Choose from: {', '.join(names)}.")
        return latex.to_latex(self._document.list_tables(name))

    def plot_figure(self, name: str = "curves", env: str | None = None) -> Figure:
        """Return the Matplotlib figure whose file is called `name`. `env` selects among environments."""
        from headstart.report import figure_export

        groups = self._report_data.groups
        if env is not None:
            titles = ", ".join(repr(group.title) for group in groups)
            groups = [group for group in groups if env in (group.name, group.title)]
            if not groups:
                raise InputError(f"No environment is called {env!r}. The environments are {titles}.")
        return figure_export.plot_named_figure(name, groups, self._document.aggregates)

    def save(self, directory: str | Path) -> None:
        """Write the files that `headstart-report` would to `directory`."""
        write_report(self._report_data, expand_path(directory))
