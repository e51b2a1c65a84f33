import re
import runpy
import shlex

import pytest
from conftest import CHECKOUT, list_doc_commands

import headstart
from headstart.config.presets import list_preset_files

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    "name",
    [
        "advisor.md",
        "config.md",
        "demonstrations.md",
        "extending-priors.md",
        "grids.md",
        "reports.md",
        "your-own.md",
    ],
)
def test_python_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs" / name).read_text(encoding="utf-8"), re.DOTALL
    )
    assert examples
    for example in examples:
        exec(example, {"__name__": __name__})


@pytest.mark.parametrize(
    "name",
    [
        "../README.md",
        "first-experiment.md",
        "demonstrations.md",
        "beyond.md",
        "macros.md",
        "sweeps.md",
        "reports.md",
        "wandb.md",
    ],
)
def test_commands_run_in_order(name, command):
    """At the smoke budget, and offline. Those with a placeholder, or for a cluster or a service, do not."""
    lines = [line for line in list_doc_commands(name) if not re.search(r"\[DIR|TEAM|\\$", line)]
    assert lines
    for line in lines:
        tool, *arguments = shlex.split(line.replace("online", "offline"), comments=True)
        if tool == "headstart" and "--list" not in arguments:
            seeds = ["seed=0"] * any(argument.startswith("seed=") for argument in arguments)
            arguments += [*seeds, "budget=smoke", "report.figures=false"]
        assert command(*arguments, tool=tool).stdout


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists() and (not anchor or anchor in list_anchors(target)), (path, anchor)


def test_results_page_matches_summaries_and_presets():
    script = runpy.run_path(CHECKOUT / "scripts" / "reproduce.py")
    assert script["build_page"]() == (CHECKOUT / "docs" / "results.md").read_text(encoding="utf-8")
    assert script["PLAN"]["presets"].keys() == list_preset_files().keys()


@pytest.mark.parametrize("name", ["keys.md", "python.md"])
def test_reference_matches_code(name):
    script = runpy.run_path(CHECKOUT / "scripts" / "generate_reference.py")
    assert script["PAGES"][name]() == (CHECKOUT / "docs/reference" / name).read_text(encoding="utf-8")


def test_reference_lists_every_key():
    text = (CHECKOUT / "docs/reference/keys.md").read_text(encoding="utf-8")
    sections = re.findall(
        r"^### (\w+)=\w+\n\n`headstart\.(\w+)`(.*?)(?=^#|\Z)", text, re.MULTILINE | re.DOTALL
    )
    assert len(sections) > 40
    for group, class_name, section in sections:
        keys = getattr(headstart, class_name).model_fields.keys() - {"name"}
        assert set(re.findall(rf"^\| `{group}\.(\w+)`", section, re.MULTILINE)) == keys
