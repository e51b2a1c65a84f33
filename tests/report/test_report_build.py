import csv
import html.parser

from PIL import Image
from report_runs import create_seed_runs, load_directory, write_synthetic_run

from headstart.report.build import remove_report
from headstart.reproduction.report import write_report

SPECIAL_CHARACTER_NAME = '=1+1 <script>alert("&")</script> $x_1^2$ | 100% \\input{f} #~'


class ParsedPage(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = set()
        self.urls = []
        self.text = ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_report_escapes_user_provided_names(command):
    stdout = command("env=chain", "budget=smoke", f"arm={SPECIAL_CHARACTER_NAME}", "out=[bold]run").stdout
    assert SPECIAL_CHARACTER_NAME in stdout
    assert "[bold]run" in stdout
    directory = command.cwd / "[bold]run" / "report"
    page = ParsedPage(directory / "index.html")
    assert SPECIAL_CHARACTER_NAME in page.text
    assert "script" not in page.tags
    csv_rows = csv.reader((directory / "table.csv").read_text().splitlines())
    assert f"'{SPECIAL_CHARACTER_NAME}" in [row[1] for row in csv_rows]
    expected_latex = r"\$x\_1\textasciicircum{}2\$ \textbar{} 100\% \textbackslash{}input\{f\} \#"
    unwrapped_latex = (directory / "table.tex").read_text().replace(r"\\ ", " ")
    assert expected_latex in unwrapped_latex
    assert "&lt;script&gt;" in (directory / "table.md").read_text()


def test_report_command_writes_only_its_own_files(command):
    runs_directory = create_seed_runs(command.cwd / "runs", seed_count=2)
    single_run = runs_directory / "ez_greedy0"
    directory = command.cwd / "paper"
    directory.mkdir()
    (directory / "notes.txt").write_text("user content")
    command(runs_directory, single_run, "--out", directory, "--video", tool="headstart-report")
    for name in ("curves", "curves_by_step", "gains", "prior_macros_lzw"):
        assert (directory / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(directory / "video_macros_lzw.gif").n_frames > 1
    page = ParsedPage(directory / "index.html")
    assert len(page.urls) == 4 + 3  # figures and videos
    assert all(url.startswith("data:image/") for url in page.urls)
    for name in ("table.tex", "table.md"):
        assert "standard error" in (directory / name).read_text()

    command(single_run, "--out", directory, tool="headstart-report")
    assert not list(directory.glob("*macros_lzw*"))
    assert (directory / "notes.txt").read_text() == "user content"

    (command.cwd / "index.html").write_text("user content")
    assert "is not from a report" in command.expect_error(
        runs_directory, "--out", ".", tool="headstart-report"
    )
    assert "contains no run" in command.expect_error(directory, tool="headstart-report")


def test_remove_report_keeps_other_files(tmp_path):
    write_synthetic_run(tmp_path, 0)
    directory = tmp_path / "report"
    remove_report(directory)
    assert not directory.exists()
    write_report(load_directory(tmp_path), directory)
    (directory / "notes.txt").write_text("user content")
    remove_report(directory)
    assert [path.name for path in directory.glob("[!.]*")] == ["notes.txt"]
