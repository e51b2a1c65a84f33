"""The tutorial, run from the page's own code blocks."""

import re
import shlex
import subprocess
import sys

from conftest import CHECKOUT

import headstart as hs

PAGE = (CHECKOUT / "docs" / "tutorial.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"\(\.\./examples/tutorial/(\S+)\)\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))


def list_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_page_shows_the_example_files():
    directory = CHECKOUT / "examples" / "tutorial"
    paths = [*directory.glob("*.py"), *directory.glob("*/*.yaml")]
    assert {path.relative_to(directory).as_posix(): path.read_text() for path in paths} == FILES


def test_command_and_python_give_the_same_table_with_a_gain(command):
    for name, content in FILES.items():
        (command.cwd / name).parent.mkdir(exist_ok=True)
        (command.cwd / name).write_text(content)
    for block in list_blocks("sh"):
        tool, *arguments = shlex.split(block.replace("\\\n", ""))
        output = command(*arguments, tool=tool).stdout
    answer = output.strip().partition("\n")[0]
    assert f"> {answer}\n" in PAGE
    assert "Routes (ours), the best of 2 arms, is better than Q-learning" in answer

    (command.cwd / "script.py").write_text(list_blocks("python")[-1])
    output = subprocess.check_output([sys.executable, "script.py"], cwd=command.cwd, encoding="utf-8")
    assert output == f"{answer}\n"
    assert len(hs.open_run(command.cwd / "sweep").runs) == 10
    assert (command.cwd / "comparison.tex").read_text() in (command.cwd / "paper" / "table.tex").read_text()
    assert all(
        (command.cwd / name).read_bytes().startswith(b"%PDF") for name in ("curves.pdf", "paper/curves.pdf")
    )
