import ast
import graphlib
import subprocess
import sys
from collections import Counter

from conftest import CHECKOUT

PACKAGE = CHECKOUT / "src" / "headstart"
LAYERS = [
    "__init__ base",
    "jit spaces step",
    "results",
    "envs",
    "buffers demonstrations networks",
    "priors",
    "learners",
    "execution",
    "methods",
    "config",
    "protocols",
    "report",
    "integrations",
    "reproduction",
    "runs",
    "api",
    "cli __main__",
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def list_imports(module):
    """Return the modules that `module` imports anywhere, in functions and under TYPE_CHECKING too."""
    names = set()
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            submodules = {f"{node.module}.{alias.name}" for alias in node.names} & MODULES.keys()
            names.update(submodules or [node.module])
    return names


def get_layer(module):
    return module.split(".")[1]


def test_imports_point_down_only():
    edges = [
        (module, name) for module in MODULES for name in list_imports(module) if name.startswith("headstart.")
    ]
    assert edges
    assert not [edge for edge in edges if LEVELS[get_layer(edge[1])] > LEVELS[get_layer(edge[0])]]


def test_imports_have_no_cycle():
    graph = {module: list_imports(module) & MODULES.keys() for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == MODULES.keys()


def test_class_names_are_unique():
    names = Counter(
        node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert not [name for name, count in names.items() if count > 1]


def test_hydra_and_numba_are_each_imported_by_one_layer():
    for library, layer in (("hydra", "cli"), ("numba", "jit")):
        importers = [
            module for module in MODULES if library in {name.split(".")[0] for name in list_imports(module)}
        ]
        assert set(map(get_layer, importers)) == {layer}


def test_command_starts_without_slow_imports():
    code = "import sys, headstart.cli.main, headstart.cli.job; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "torch", "wandb", "minari", "scipy.stats"}.intersection(loaded)
