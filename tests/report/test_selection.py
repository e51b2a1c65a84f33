import csv

import pytest
from report_runs import write_arm_runs

import headstart as hs
from headstart.report.latex import escape_latex, to_latex
from headstart.report.names import add_algorithm_name, get_env_name


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    for name, gain in {"macros delta=1": 10, "macros delta=2": 20, "options": 30}.items():
        write_arm_runs(directory, name, [gain - 1, gain + 1], "my_module:Maze-v0")
    return directory


def list_columns(report, *names):
    return [report.table[name].to_pylist() for name in names]


def test_arms_are_filtered_and_ordered(runs_directory):
    report = hs.build_report(runs_directory, arms=["options", "none", "macros"])
    arm_names = ["options", "none", "macros delta=1", "macros delta=2"]
    assert list_columns(report, "env", "arm") == [["Maze-v0"] * 4, arm_names]
    assert [text.get_text() for text in report.plot_figure().legends[0].texts] == arm_names


@pytest.mark.parametrize(
    ("baseline", "expected"), [(None, ["Scratch", 30]), ("macros delta=1", ["Short", 20])]
)
def test_hidden_baseline_stays_the_baseline(baseline, expected, runs_directory):
    labels = {"none": "Scratch", "macros delta=1": "Short"}
    report = hs.build_report(runs_directory, baseline=baseline, arms=["options"], rename=labels)
    (row,) = report.table.to_pylist()
    assert [row["baseline"], round(row["difference"], 6)] == expected
    assert expected[0] in report.answer and f"The baseline is {expected[0]}." in report.to_latex()


def test_labels_can_be_swapped(runs_directory):
    report = hs.build_report(runs_directory, arms=["options"], rename={"options": "none", "none": "options"})
    assert list_columns(report, "arm", "baseline", "difference") == [
        ["none"],
        ["options"],
        [pytest.approx(30)],
    ]


@pytest.mark.parametrize("options", [{"arms": ["optoins"]}, {"rename": {"x": "y"}}, {"baseline": "macros"}])
def test_unknown_name_lists_the_arms(options, runs_directory):
    expected = "The arms are 'none', 'macros delta=1', 'macros delta=2', 'options'"
    with pytest.raises(hs.InputError, match=expected):
        hs.build_report(runs_directory, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": {"macros": "Ours"}}, "same label"),
        ({"arms": ["options"], "rename": {"options": "none"}}, "same label"),
        ({"rename": {"options": " "}}, "rename.options"),
        ({"arms": []}, "arms"),
        ({"arms": "options"}, "arms"),
    ],
)
def test_invalid_selection_is_rejected(options, message, runs_directory):
    with pytest.raises(hs.InputError, match=message):
        hs.build_report(runs_directory, **options)


def test_command_selects_and_keeps_labels_as_text(runs_directory, command):
    label = r"=$\frac{1 <b>&_"
    options = ["--arms", "options", "none", "--rename", "options", label, "--rename", "Maze-v0", "My maze"]
    options += ["--reference-scores", "Maze-v0", "-1e3", "-5", "--out", "paper"]
    assert f"On My maze, {label} is" in command(runs_directory, *options, tool="headstart-report").stdout
    files = {path.name: path.read_text() for path in command.cwd.glob("paper/*.[hcmt]*")}
    assert [row[1] for row in csv.reader(files["table.csv"].splitlines())] == ["arm", f"'{label}", "none"]
    assert r"=\$\textbackslash{}frac\{1 \textless{}b\textgreater{}\&\_" in files["table.tex"]
    assert all("&lt;b&gt;&amp;" in files[name] for name in ("table.md", "index.html"))
    assert not any("macros" in text for text in files.values())


def test_escape_latex_keeps_symbols_and_hyphens():
    assert escape_latex("εz-greedy --λ Δ v-1 -2") == r"$\epsilon$z-greedy -{}-$\lambda$ $\Delta$ v-1 $-$2"


@pytest.mark.parametrize(
    ("env", "vary", "expected"),
    [
        ({"name": "gymnasium", "id": "ALE/Pong-v5"}, {}, "ALE/Pong-v5"),
        ({"name": "gymnasium", "id": "__main__:make_maze"}, {}, "make_maze"),
        ({"name": "ferry", "id": "ferry:Ferry-v0"}, {}, "ferry"),
        ({"name": "gymnasium", "id": "A-v0"}, {"id": {"each": ["B-v0", "m:C-v0", "B-v0"]}}, "B-v0, C-v0"),
    ],
)
def test_get_env_name_names_the_evaluated_tasks(env, vary, expected):
    assert get_env_name({"env": env, "tasks": {"vary": vary, "heldout": {}}}) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("macros learner=sb3 delta=2", "macros (sb3 TD3) delta=2"),
        ("macros learner=sb3 learner.algorithm=TD3", "macros (sb3 TD3)"),
        ("Ours", "Ours"),
    ],
)
def test_add_algorithm_name_changes_only_default_names(name, expected):
    assert add_algorithm_name(name, "macros", {"learner.name": "sb3", "learner.algorithm": "TD3"}) == expected


def test_latex_wraps_long_labels_and_continues_wide_tables():
    columns = [f"column {index}" for index in range(12)]
    text = to_latex([("", [["arm", *columns], ["word " * 8, *["1.00"] * 12]])])
    assert text.count(r"word word word word word\\ word word word") == text.count("\narm & ") == 3
    assert all(text.count(f"& {name} ") == 1 for name in columns)
