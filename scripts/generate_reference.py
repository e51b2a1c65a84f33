"""Write docs/reference/ from the code: every key, and the Python and extension interfaces."""

import ast
import inspect
import itertools
import pkgutil
import re
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pydantic_core

import headstart
from headstart.base.nested_dict import format_override
from headstart.base.settings import Settings
from headstart.cli.help import get_field_descriptions
from headstart.config.experiment import ExperimentConfig
from headstart.config.groups import list_built_in_files, read_group_file

DIRECTORY = Path(__file__).parents[1] / "docs" / "reference"
GENERATED = "`make reference` writes this page from the code."
INTERFACES = {
    "Running experiments": [
        "compare",
        "open_run",
        "build_report",
        "Run",
        "Sweep",
        "Report",
        "load",
        "Prior",
        "MetaMdp",
    ],
    "Extension interface": [
        *(
            "Method",
            "Source",
            "buffers.recorder:Transitions",
            "Job",
            "Budget",
            "execution.jobs:LifetimeResult",
        ),
        *("Learner", "learners.base:Agent", "step:Step", "spaces:Spaces", "spaces:Actions"),
        *("ExternalLearner", "learners.external.agent:ExternalModel", "learners.external.env:LifetimeEnv"),
        *("Component", "Skills", "Explorer", "InitialParameters", "RewardTransform", "MacroSet"),
        *("Env", "step:Dynamics", "part", "InputError"),
    ],
}


def format_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def format_type(annotation: Any) -> str:
    """Return a field's type in the terms of a YAML file."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return ", ".join(f"`{argument}`" for argument in arguments)
    if origin is typing.Annotated:
        return format_type(arguments[0])
    if origin is typing.Union:
        return " or ".join(dict.fromkeys(map(format_type, arguments)))
    names = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
    return (names | {tuple: "list", list: "list", dict: "mapping"}).get(origin or annotation, "any")


def format_keys(cls: type[Settings], prefix: str) -> str:
    rows = []
    for key, meaning in get_field_descriptions(cls).items():
        if key != "name" and (field := cls.model_fields.get(key)):
            default = field.get_default(call_default_factory=True)
            value = (
                ""
                if field.is_required()
                else format_override("", pydantic_core.to_jsonable_python(default))[1:]
            )
            rows.append([f"`{prefix}{key}`", format_type(field.annotation), value and f"`{value}`", meaning])
    return format_table(["key", "type", "default", "meaning"], rows) if rows else "It has no keys."


def build_key_reference() -> str:
    blocks = [
        "# Keys",
        f"{GENERATED} The defaults are those of each class. An environment, a learner or a budget may "
        "[suggest others](../config.md#which-value-wins), which `headstart --cfg job` shows.",
        "## Run",
        format_keys(ExperimentConfig, ""),
    ]
    for section in ("tasks", "source", "eval", "tuning", "report", "wandb"):
        cls: Any = ExperimentConfig.model_fields[section].annotation
        blocks += [f"## {section}", format_keys(cls, f"{section}.")]
    for group in ("env", "learner", "method"):
        blocks.append(f"## {group}")
        for name in list_built_in_files(group):
            cls = pkgutil.resolve_name(read_group_file(group, name)["_target_"])
            summary = " ".join((cls.__doc__ or "").split("\n\n")[0].split())
            blocks += [f"### {group}={name}", f"`headstart.{cls.__name__}`. {summary}"]
            blocks.append(format_keys(cls, f"{group}."))
    return "\n\n".join(blocks) + "\n"


def format_signature(function: ast.FunctionDef) -> str:
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    if any(ast.unparse(decorator).endswith("property") for decorator in function.decorator_list):
        return function.name + returns.replace(" ->", ":")
    return f"{function.name}({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(function.args))}){returns}"


def list_members(body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    """Yield the declaration and the docstring of each public attribute and method that has one."""
    for node, following in itertools.pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.FunctionDef):
            if node.name == "__init__":
                yield from list_members(node.body)
            if (docstring := ast.get_docstring(node)) and not node.name.startswith("_"):
                yield format_signature(node), docstring
        elif isinstance(node, ast.AnnAssign) and isinstance(following, ast.Expr):
            name = ast.unparse(node.target).removeprefix("self.")
            if isinstance(following.value, ast.Constant) and not name.startswith("_"):
                yield f"{name}: {ast.unparse(node.annotation)}", str(following.value.value)


def format_definition(path: str) -> str:
    module, _, name = path.rpartition(":")
    definition = pkgutil.resolve_name(f"headstart.{path}") if module else getattr(headstart, name)
    node: Any = ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]
    blocks = [f"### `{'.'.join(filter(None, ['headstart', module, name]))}`"]
    if isinstance(node, ast.FunctionDef):
        blocks.append(f"`{format_signature(node)}`")
    blocks.append(ast.get_docstring(node) or "")
    if isinstance(node, ast.ClassDef) and (members := list(list_members(node.body))):
        rows = [[f"`{declaration}`", " ".join(text.split())] for declaration, text in members]
        blocks.append(format_table(["member", "meaning"], rows))
    return "\n\n".join(filter(None, blocks))


def build_python_reference() -> str:
    blocks = [
        "# Python",
        f"{GENERATED} Each environment, learner and method is a class with [its keys](keys.md).",
    ]
    for title, paths in INTERFACES.items():
        blocks += [f"## {title}", *map(format_definition, paths)]
    return "\n\n".join(blocks) + "\n"


PAGES = {"keys.md": build_key_reference, "python.md": build_python_reference}

if __name__ == "__main__":
    DIRECTORY.mkdir(exist_ok=True)
    for file_name, build_page in PAGES.items():
        (DIRECTORY / file_name).write_text(build_page(), encoding="utf-8")
