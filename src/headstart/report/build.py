"""Writing a report's directory."""

import json
import warnings
from pathlib import Path

import filelock

from headstart.base.errors import InputError
from headstart.base.serialization import write_atomically, write_json
from headstart.report import layouts
from headstart.report.collection import ReportData
from headstart.report.document import ReportDocument
from headstart.report.supplement import Supplement

_MANIFEST_NAME = ".files.json"
_LOCK_NAME = ".lock"


def build_report(report_data: ReportData, supplement: Supplement, output_directory: Path) -> None:
    """Write the tables, the figures and index.html to `output_directory`, replacing an earlier report."""
    document = ReportDocument(report_data, supplement.tables, supplement.verdict_tables)
    files: dict[str, bytes | str] = {}
    images = {}
    aggregate_images = []
    if report_data.config.figures:
        from headstart.report import figure_export  # which imports Matplotlib

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            pdf = report_data.config.pdf
            aggregate_images = figure_export.export_aggregate_figures(document.aggregates, files, pdf)
            images = figure_export.export_figures(report_data, files, supplement.get_plotters)
    files["table.csv"] = layouts.to_csv(report_data)
    files |= {name: layouts.format_csv(rows) for name, rows in document.aggregates.build_csv_rows().items()}
    files["table.md"] = document.to_markdown()
    files["table.tex"] = document.to_latex()
    files["index.html"] = document.to_html("page.html", images=images, aggregate_images=aggregate_images)
    _replace_files(output_directory, files)


def remove_report(directory: Path) -> None:
    """Remove the files of the report in `directory`, if there is one, and no other file."""
    if (directory / _MANIFEST_NAME).exists():
        _replace_files(directory, {})


def _replace_files(directory: Path, files: dict[str, bytes | str]) -> None:
    """Write `files`, and remove the other files that the manifest of an earlier report lists."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Give a directory for the report.")
    directory.mkdir(parents=True, exist_ok=True)
    manifest_path = directory / _MANIFEST_NAME
    with filelock.FileLock(directory / _LOCK_NAME):
        manifest = json.loads(manifest_path.read_bytes()) if manifest_path.exists() else []
        previous_names = {path.name for path in directory.iterdir()}.intersection(manifest)
        for name in files:
            if name not in previous_names and (directory / name).exists():
                raise InputError(
                    f"{directory / name} is not from a report. Move it, or choose another directory."
                )
        write_json(manifest_path, sorted(previous_names | files.keys()))
        for name, data in files.items():
            write_atomically(directory / name, data)
        for name in previous_names - files.keys():
            (directory / name).unlink()
        write_json(manifest_path, sorted(files))
