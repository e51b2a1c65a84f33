"""Formatting tables as LaTeX that needs no package, fits a page's width, and keeps users' strings as text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from headstart.report.tables import CaptionedTable, TableRows

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOL_NAMES = {"±": "pm", "×": "times", "≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty"} | {  # noqa: RUF001
    # Unicode spells lambda without the b.
    unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mb', 'm')}"
    ): name
    for name in _GREEK_NAMES.split()
}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {symbol: f"$\\{name}$" for symbol, name in _SYMBOL_NAMES.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r'\texttt{"}',  # the roman font has only curly quotes
        "`": r"\`{}",
        "[": "{[}",  # after \\, LaTeX would parse [ and * as its arguments
        "*": "{*}",
    }
)

# Lengths are in points. They are estimates for the article class, whose text is narrower than most papers'.
_TEXT_WIDTH = 345
_COLUMN_PADDING = 4
_DIGIT_WIDTHS = {r"\small": 4.63, r"\footnotesize": 4.25, r"\scriptsize": 3.99}
_NARROW_CHARACTER = re.compile(r"[ .,:;()\[\]_fijlrst]")  # about 0.7 digits wide
_WIDE_CHARACTER = re.compile(r"[^ -~]|[A-Zmw%&+=<>]|(?<!\w)-")  # about 1.55 digits wide
_MAX_LINE_LENGTH = 26  # characters; a longer cell wraps


def escape_latex(text: str) -> str:
    text = " ".join(text.split()).translate(_ESCAPES)
    text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", text)
    return re.sub(r"-(?=-)", "-{}", text)  # two hyphens would be a dash


def to_latex(tables: Sequence[CaptionedTable]) -> str:
    """Return a LaTeX `table` environment for each of `tables`."""
    return "\n\n".join(_format_table(*_move_baseline_to_caption(*table)) for table in tables) + "\n"


def _move_baseline_to_caption(caption: str, rows: TableRows) -> CaptionedTable:
    """Drop the column `against` if it names a single arm."""
    if rows[0][0] != "arm" or "against" not in rows[0]:
        return caption, rows
    index = rows[0].index("against")
    baseline_names = {cells[index] for cells in rows[1:]} - {""}
    if len(baseline_names) != 1:
        return caption, rows
    caption = f"{caption} The baseline is {baseline_names.pop()}."
    return caption, [cells[:index] + cells[index + 1 :] for cells in rows]


def _format_table(caption: str, rows: TableRows) -> str:
    columns: Sequence[Sequence[str]] = list(zip(*rows, strict=True))
    is_overview = rows[0][0] == "environment" and len(rows[0]) > len(rows)
    if is_overview and _estimate_width(columns, r"\small") > _TEXT_WIDTH:
        columns = [["", *rows[0][1:]], *rows[1:]]  # a row for each of the many arms
    fitting_sizes = (size for size in _DIGIT_WIDTHS if _estimate_width(columns, size) <= _TEXT_WIDTH)
    font_size = next(fitting_sizes, r"\scriptsize")
    tabulars = [_format_tabular(part) for part in _split_columns(columns, font_size)]
    lines = [
        r"\begin{table}[ht]",
        rf"\caption{{{escape_latex(caption)}}}",
        rf"\smallskip\centering{font_size}\setlength{{\tabcolsep}}{{{_COLUMN_PADDING}pt}}",
        r"\renewcommand{\arraystretch}{1.15}",
        "\n\\par\\medskip\n".join(tabulars),
        r"\end{table}",
    ]
    return "\n".join(lines)


def _wrap_cell(cell: str) -> list[str]:
    """Return the lines of `cell`. If it is too long, a parenthesis starts a line."""
    parts = re.split(r" (?=\()", cell) if len(cell) > _MAX_LINE_LENGTH else [cell]
    wrapper = textwrap.TextWrapper(_MAX_LINE_LENGTH, break_on_hyphens=False, break_long_words=False)
    return [line for part in parts for line in wrapper.wrap(part)] or [""]


def _estimate_width(columns: Sequence[Sequence[str]], font_size: str) -> float:
    def count_digit_widths(line: str) -> float:
        return (
            len(line) - 0.3 * len(_NARROW_CHARACTER.findall(line)) + 0.55 * len(_WIDE_CHARACTER.findall(line))
        )

    widths = [
        max(count_digit_widths(line) for cell in column for line in _wrap_cell(cell)) for column in columns
    ]
    return sum(widths) * _DIGIT_WIDTHS[font_size] + 2 * _COLUMN_PADDING * len(columns)


def _split_columns(columns: Sequence[Sequence[str]], font_size: str) -> Iterator[list[Sequence[str]]]:
    """Yield runs of `columns` that fit the text's width. Each starts with the first column."""
    part = [columns[0]]
    for column in columns[1:]:
        if _estimate_width([*part, column], font_size) > _TEXT_WIDTH:
            yield part
            part = [columns[0]]
        part.append(column)
    yield part


def _format_cell(cell: str, alignment: str) -> str:
    lines = list(map(escape_latex, _wrap_cell(cell)))
    if len(lines) == 1:
        return lines[0]
    return r"\begin{tabular}[t]{@{}" + alignment + "@{}}" + r"\\ ".join(lines) + r"\end{tabular}"


def _format_tabular(columns: Sequence[Sequence[str]]) -> str:
    alignments = "l" + "r" * (len(columns) - 1)
    rows = zip(*columns, strict=True)
    header, *body = (" & ".join(map(_format_cell, cells, alignments, strict=True)) + r" \\" for cells in rows)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])
