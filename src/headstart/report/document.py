"""The text of a report: its answer and its tables, as Markdown, LaTeX and HTML."""

from dataclasses import dataclass, field
from functools import cached_property

from headstart.report import controls, latex, layouts, tables
from headstart.report.aggregates import Aggregates, compute_aggregates
from headstart.report.answer import build_answer
from headstart.report.collection import EnvResults, ReportData
from headstart.report.tables import CaptionedTable

PAPER_TABLES = ("overview", "aggregate", "normalization", "comparison", "control", "speed", "info", "greedy")

_SPEED_LEGEND = (
    "The speed-up is the baseline's steps divided by the arm's, until their mean curves have made 90% of the "
    "baseline's improvement, with its 95% interval. A task that never reaches the threshold counts as the "
    "whole budget."
)


@dataclass(eq=False)
class ReportDocument:
    report_data: ReportData
    supplement_tables: list[CaptionedTable] = field(default_factory=list)
    verdict_tables: list[CaptionedTable] = field(default_factory=list)
    """Further tables, which the LaTeX omits."""

    @cached_property
    def aggregates(self) -> Aggregates:
        return compute_aggregates(self.report_data)

    @cached_property
    def answer(self) -> str:
        return build_answer(self.report_data, self.aggregates)

    @property
    def legend(self) -> str:
        return tables.build_legend(self.report_data.groups)

    @property
    def remarks(self) -> list[str]:
        return self.aggregates.omissions + self.report_data.remarks

    @cached_property
    def group_tables(self) -> dict[EnvResults, dict[str, CaptionedTable]]:
        """Each environment's tables, by name."""
        return {
            group: _build_group_tables(group, self.report_data.metric) for group in self.report_data.groups
        }

    def list_tables(self, *names: str) -> list[CaptionedTable]:
        """Return the tables with `names`: those across environments, and then each environment's."""
        shared_tables = {"overview": tables.build_overview_table(self.report_data)}
        return [
            table
            for tables_by_name in (shared_tables, self.aggregates.build_tables(), *self.group_tables.values())
            for name, table in tables_by_name.items()
            if name in names
        ]

    def to_markdown(self) -> str:
        sections = self.list_tables(*PAPER_TABLES) + self.supplement_tables + self.verdict_tables
        body = layouts.to_markdown(
            sections + self.list_tables("tuning"), self.report_data.warnings + self.remarks
        )
        return f"{layouts.escape_markdown(self.answer)}\n\n{body}"

    def to_latex(self) -> str:
        return latex.to_latex(self.list_tables(*PAPER_TABLES) + self.supplement_tables)

    def to_html(self, template_name: str, **variables: object) -> str:
        """Render a template of this package, in which this object is `document`."""
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
        )
        return environment.get_template(template_name).render(document=self, **variables)


def _build_group_tables(group: EnvResults, metric: str) -> dict[str, CaptionedTable]:
    comparison_rows, mean_rows = tables.build_comparison_tables(group, metric)
    error_legend = f"± is the {tables.describe_standard_error(group.arms)}."
    comparison_caption = " ".join([f"{group.title}.", tables.build_legend([group]), *group.warnings])
    tables_by_name = {
        "comparison": (comparison_caption, comparison_rows),
        "means": (f"{group.title}: the means of the other metrics.", mean_rows),
        "speed": (f"{group.title}: learning speed. {_SPEED_LEGEND}", tables.build_speed_table(group)),
        "control": controls.build_control_table(group, metric),
        "info": (f"{group.title}: metrics from info. {error_legend}", tables.build_info_table(group)),
        "greedy": (
            f"{group.title}: greedy evaluation, without exploration. {error_legend}",
            tables.build_greedy_table(group),
        ),
        "tuning": (
            f"The settings that tuning selected on {group.title}, on validation tasks.",
            tables.build_tuning_table(group),
        ),
    }
    return {name: (caption, rows) for name, (caption, rows) in tables_by_name.items() if rows}
