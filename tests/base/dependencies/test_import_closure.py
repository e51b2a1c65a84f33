import sys

from headstart.base.dependencies.imports import find_import_closure


def test_import_closure_follows_relative_and_local_imports(tmp_path, monkeypatch):
    sources = {
        "closure_root.py": "import json, numpy\ndef load():\n    from closure_package import first",
        "closure_package/__init__.py": "",
        "closure_package/first.py": "from .inner.second import VALUE",
        "closure_package/inner/second.py": "VALUE = 1",
        "closure_package/unused.py": "",
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    closure = find_import_closure("closure_root")
    assert set(closure.user_modules.values()) == {str(tmp_path / name) for name in list(sources)[:-1]}
    assert closure.packages == {"numpy"}
    assert "closure_root" not in sys.modules
