"""The `headstart-report` command, and the terminal's version of a report."""

import argparse
from pathlib import Path

from headstart.base.serialization import expand_path
from headstart.cli import console
from headstart.config.experiment import ReportConfig
from headstart.config.groups import register_config_directories
from headstart.priors.prior import Prior
from headstart.report.collection import ReportData
from headstart.report.document import ReportDocument
from headstart.report.load_runs import load_report_data
from headstart.report.selection import ReportSelection
from headstart.reproduction.claims import evaluate_claims
from headstart.reproduction.report import write_report
from headstart.results.run_directory import RunDirectory, find_runs

_MAX_PRINTED_SKILL_COUNT = 40
_MAX_SIDE_BY_SIDE_ARM_COUNT = 3


def print_prior(prior: Prior) -> None:
    """Print the skills of `prior`, in descending order of their exploration probabilities if it has those."""
    labels = prior.skill_names
    title = f"{len(labels)} skills"
    if probabilities := prior.probabilities:
        ranking = sorted(probabilities.items(), key=lambda item: -item[1])
        labels = [f"{name} {probability:.3f}" for name, probability in ranking if probability]
        title += ", with their probabilities"
    if labels:
        ellipsis = ", ..." if len(labels) > _MAX_PRINTED_SKILL_COUNT else ""
        console.stdout.print(f"\n{title}: {', '.join(labels[:_MAX_PRINTED_SKILL_COUNT])}{ellipsis}")


def print_report(report_data: ReportData, output_directory: Path) -> None:
    """Print the answer, the tables, the claims' verdicts, the warnings and the path of the HTML report."""
    document = ReportDocument(report_data)
    console.stdout.print(f"\n{document.answer}")
    for group, group_tables in document.group_tables.items():
        console.stdout.print(f"\n{group.title}")
        _, rows = group_tables["comparison"]
        _, secondary_rows = group_tables["means"]
        if len(group.arms) <= _MAX_SIDE_BY_SIDE_ARM_COUNT:  # one column for each arm, with every metric
            full_rows = [row + secondary[1:] for row, secondary in zip(rows, secondary_rows, strict=True)]
            rows = [list(column) for column in zip(*full_rows, strict=True)]
        console.print_table(rows[0], rows[1:])
        for name, (caption, rows) in group_tables.items():
            if name not in ("comparison", "means", "tuning"):
                console.stdout.print(f"\n{caption}")
                console.print_table(rows[0], rows[1:])
    for caption, rows in document.list_tables("aggregate", "normalization"):
        console.stdout.print(f"\n{caption}")
        console.print_table(rows[0], rows[1:])
    console.stdout.print()
    for verdict in evaluate_claims(report_data):
        console.stdout.print(f"{verdict.verdict}: {verdict.claim} ({verdict.evidence})")
    for message in [document.legend, *report_data.warnings, *document.remarks]:
        console.stdout.print(message)
    console.stdout.print(f"Report: {output_directory / 'index.html'}")


def write_and_print_report(
    runs: list[RunDirectory],
    output_directory: Path,
    report_config: ReportConfig,
    is_trusted: bool,
    selection: ReportSelection | None = None,
) -> None:
    """Write and print one report over `runs`. With `is_trusted`, it may import the classes that they name."""
    report_data = load_report_data(runs, report_config, is_trusted, selection)
    write_report(report_data, output_directory)
    print_report(report_data, output_directory)


def main() -> None:
    parser = argparse.ArgumentParser("headstart-report", description="Build one report over runs and sweeps.")
    parser.add_argument(
        "directories",
        nargs="+",
        type=expand_path,
        metavar="DIR",
        help="a run, or a directory that contains runs",
    )
    parser.add_argument(
        "--out",
        type=expand_path,
        metavar="DIR",
        help="the output directory (default: report/ in the only DIR)",
    )
    parser.add_argument("--baseline", metavar="ARM", help="the arm to compare with (default: none)")
    parser.add_argument(
        "--metric", metavar="NAME", default="mean_return", help="the metric on which arms are compared"
    )
    parser.add_argument("--arms", nargs="+", metavar="ARM", help="the arms to show, in this order")
    parser.add_argument(
        "--rename",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "LABEL"),
        help="show the arm or environment NAME as LABEL (repeatable)",
    )
    parser.add_argument(
        "--reference-scores",
        nargs=3,
        action="append",
        default=[],
        metavar=("ENV", "ZERO", "ONE"),
        help="the metric's values on ENV that are normalized to 0 and to 1 (repeatable)",
    )
    parser.add_argument("--video", action="store_true", help="rerun each arm, and record its final policy")
    parser.add_argument(
        "--trust", action="store_true", help="import your own classes that the runs name, to rerun them"
    )
    parser.add_argument(
        "--config-dir", type=expand_path, metavar="DIR", help="with --trust: the directory of their modules"
    )
    arguments = parser.parse_args()
    if arguments.trust:
        register_config_directories(arguments.config_dir)
    if arguments.out is None and len(arguments.directories) > 1:
        parser.error("with several directories, give the report's directory with --out")
    with console.handle_errors():
        report_config = ReportConfig.parse(
            {"metric": arguments.metric, "baseline": arguments.baseline, "video": arguments.video}
        )
        selection = ReportSelection.parse(
            {
                "arms": arguments.arms,
                "rename": dict(arguments.rename),
                "reference_scores": {env: scores for env, *scores in arguments.reference_scores},
            }
        )
        output_directory = arguments.out or arguments.directories[0] / "report"
        write_and_print_report(
            find_runs(arguments.directories), output_directory, report_config, arguments.trust, selection
        )
