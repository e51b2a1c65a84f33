import os
import subprocess
import sys

import numpy as np

MAIN_SOURCE = """
import logging
import callee
from headstart.jit import entry_point
logging.basicConfig(level=logging.INFO)
@entry_point
def read_value(constant):
    return constant.get_value()
print(read_value(callee.create_constant()))
"""
CALLEE_SOURCE = """
from headstart.jit import part
@part
class {class_name}:
    x: int = 0
    def get_value(self):
        return {value}
create_constant = {class_name}
"""


def test_cache_is_reused_until_callee_is_edited_or_renamed(tmp_path):
    (tmp_path / "main.py").write_text(MAIN_SOURCE)

    def run_main(class_name, value):
        """Return the printed value, and whether the process compiled anything."""
        (tmp_path / "callee.py").write_text(CALLEE_SOURCE.format(class_name=class_name, value=value))
        argv = [sys.executable, "-B", "main.py"]
        process = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        return process.stdout.strip(), "Compiling" in process.stderr

    value = int.from_bytes(np.random.default_rng().bytes(6))  # so that no earlier test run has cached it
    assert run_main("Constant", value) == (str(value), True)
    assert run_main("Constant", value) == (str(value), False)
    assert run_main("Constant", value + 1) == (str(value + 1), True)
    assert run_main("Renamed", value + 1) == (str(value + 1), True)


def test_corrupt_compile_cache_is_recompiled(tmp_path):
    script = (
        "import numpy as np; from headstart.step import are_equal; print(are_equal(np.ones(2), np.ones(2)))"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "True\n"
        (path,) = (path for path in tmp_path.rglob("*") if path.is_file())
        content = path.read_bytes()
        code_start = content.index(b"\x7fELF") + 64
        path.write_bytes(content[:code_start] + b"\xff" * 256 + content[code_start + 256 :])
