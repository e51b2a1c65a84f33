import subprocess
import sys
import tomllib

import pytest
from conftest import CHECKOUT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from headstart import InputError
from headstart.base.optional import import_optional_module


def test_lower_bounds_are_the_tested_versions():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    pins = [line.split("==") for line in (CHECKOUT / "constraints.txt").read_text().splitlines()[1:]]
    tested_versions = {canonicalize_name(name): version for name, version in pins}
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    lower_bounds = {
        canonicalize_name(requirement.name): specifier.version
        for requirement in map(Requirement, project["dependencies"] + extras)
        for specifier in requirement.specifier
        if specifier.operator == ">="
    }
    assert "hydra-core" in lower_bounds
    assert lower_bounds.items() <= tested_versions.items()


@pytest.mark.parametrize(("module", "distribution"), [("ale_py", "ale-py"), ("h5py", "h5py")])
def test_import_optional_module_names_a_library_without_a_build(monkeypatch, module, distribution):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    with pytest.raises(InputError, match=rf"needs {distribution}, which has no build for Python 3\.15"):
        import_optional_module(module)


def test_make_explains_how_to_get_python(tmp_path):
    for name in ("Makefile", ".python-version", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).write_bytes((CHECKOUT / name).read_bytes())
    result = subprocess.run(["make", "run", "PYTHON=no-python"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert "needs Python 3.14" in result.stderr
    assert not (tmp_path / ".venv").exists()
