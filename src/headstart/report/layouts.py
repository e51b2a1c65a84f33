"""Formatting tables as CSV and Markdown, with all user-provided strings escaped."""

import csv
import io
import itertools
import re
from collections.abc import Sequence

import numpy as np

from headstart.base.nested_dict import Tree
from headstart.report.collection import ReportData
from headstart.report.tables import CaptionedTable, compute_rows

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet evaluates a cell that starts with one


def _format_csv_cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return "" if isinstance(value, float) and np.isnan(value) else value


def to_csv(report_data: ReportData) -> str:
    """Return the content of table.csv: a row for each environment and arm."""
    return format_csv(compute_rows(report_data))


def format_csv(rows: Sequence[Tree]) -> str:
    """Return `rows`, which map column names to values, as CSV with a header."""
    buffer = io.StringIO()
    columns = list(dict.fromkeys(name for row in rows for name in row))  # info metrics differ between groups
    writer = csv.writer(buffer)
    writer.writerow(columns)
    writer.writerows([_format_csv_cell(row.get(name, "")) for name in columns] for row in rows)
    return buffer.getvalue()


def escape_markdown(text: str) -> str:
    text = re.sub(r"([\\`*\[\]|~$]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_markdown(tables: Sequence[CaptionedTable], messages: Sequence[str]) -> str:
    """Return `tables`, followed by `messages`. Consecutive tables with equal captions share one."""
    blocks = []
    for caption, captioned_tables in itertools.groupby(tables, lambda table: table[0]):
        blocks.append(escape_markdown(caption))
        for _, rows in captioned_tables:
            header, *body = (" | ".join(map(escape_markdown, cells)) for cells in rows)
            lines = [header, " | ".join(["---"] * len(rows[0])), *body]
            blocks.append("\n".join(f"| {line} |" for line in lines))
    return "\n\n".join([*blocks, *map(escape_markdown, messages)]) + "\n"
