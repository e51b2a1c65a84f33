"""Static analysis of the modules that a module imports, without executing any of them."""

import ast
import functools
import importlib.machinery
import importlib.util
import sys
from dataclasses import dataclass, field
from pathlib import Path

from headstart.base.dependencies.audit import source_digests
from headstart.base.dependencies.locations import get_origin, hash_path


@dataclass
class ImportClosure:
    """The transitive imports of a module."""

    user_modules: dict[str, str] = field(default_factory=dict)
    """The source file of each of the user's modules, by name."""
    packages: set[str] = field(default_factory=set)
    """The installed top-level packages that the user's modules import."""


def find_import_closure(root: str) -> ImportClosure:
    """Follow the import statements of the user's modules from `root`, including those inside functions."""
    closure = ImportClosure()
    names = [root]
    for name in names:
        file, _ = _locate_module(name)
        origin = get_origin(name, file)
        imports = [name.rpartition(".")[0]]  # importing a module runs its package
        if origin == "installed":
            closure.packages.add(name.partition(".")[0])
        elif origin == "user" and file:
            closure.user_modules[name] = file
            package = name if Path(file).stem == "__init__" else imports[0]
            imports += _list_imports(file, get_source_digest(file), package)
        names += [imported for imported in dict.fromkeys(imports) if imported and imported not in names]
    return closure


def get_source_digest(file: str) -> str:
    """Return the digest of a module as it was imported or, if it has not been, as it is on disk."""
    return source_digests.get(file) or hash_path(file)


def list_named_files(file: str) -> list[Path]:
    """Return the existing files that string literals in the module `file` name."""
    literals = [
        node.value
        for node in _parse_module(file, get_source_digest(file))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < 256
    ]
    paths = [directory / name for name in literals for directory in (Path(file).parent, Path.cwd())]
    return [path for path in paths if path.is_file()]


def _locate_module(name: str) -> tuple[str | None, list[str] | None]:
    """Return a module's file and, for a package, its search path."""
    if module := sys.modules.get(name):
        return vars(module).get("__file__"), vars(module).get("__path__")
    if parent := name.rpartition(".")[0]:
        search_path = _locate_module(parent)[1]
        # Pass only the last component, since a namespace package would look its parent up in sys.modules.
        stem = name.rpartition(".")[2]
        spec = importlib.machinery.PathFinder.find_spec(stem, search_path) if search_path else None
    else:
        spec = importlib.util.find_spec(name)
    if spec is None:
        return None, None
    locations = spec.submodule_search_locations
    search_path = list(getattr(locations, "_path", locations) or ())
    return (spec.origin if spec.has_location else None), search_path


@functools.cache
def _parse_module(file: str, _digest: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(Path(file).read_bytes())))
    except OSError, SyntaxError, ValueError:  # such as an extension module, which has no import statements
        return []


@functools.cache
def _list_imports(file: str, digest: str, package: str) -> list[str]:
    """Return the imported names. That includes `b` in `from a import b`, since it may be a submodule."""
    names = []
    for node in _parse_module(file, digest):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
