import os
import re
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
os.environ.update(
    WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", SDL_VIDEODRIVER="dummy", OMP_NUM_THREADS="1"
)

LONG_RUN_ARGUMENTS = (
    "env=gridworld",
    "method=macros_lzw",
    "source.solver=exact",
    "tasks.n_heldout=40",
    "jobs=1",
)


def wait_until(condition, timeout=300):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def list_cache_entries(directory):
    return list(directory.glob(".work/*.safetensors"))


def list_doc_commands(page):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^    (headstart.*)$", text, re.MULTILINE)


@dataclass
class Command:
    """Runs the commands in a directory, as a user would."""

    python: Path
    cwd: Path
    env: dict

    def build_argv(self, args, tool="headstart"):
        return [str(self.python.with_name(tool)), *map(str, args)]

    def __call__(self, *args, tool="headstart", status=0, env=None):
        result = subprocess.run(
            self.build_argv(args, tool),
            cwd=self.cwd,
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def start_process(self, *args, **options):
        return subprocess.Popen(
            self.build_argv(args),
            cwd=self.cwd,
            env=self.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # A shell's background jobs, which the tests may be, inherit an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )

    def expect_error(self, *args, **options):
        """Return the one message with which the command rejects these arguments."""
        message = self(*args, status=2, **options).stderr
        assert message.startswith("Error: ") and "Traceback" not in message, message
        return message


@pytest.fixture
def command(tmp_path):
    """The checkout's commands, run in an empty directory."""
    return Command(Path(sys.executable), tmp_path, dict(os.environ))


def install_package(directory, requirement):
    """Create an environment with `requirement`, which uses this one's libraries but not its checkout."""
    venv.create(directory, symlinks=True)
    packages = next(directory.glob("lib/*/site-packages"))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = directory / "bin" / "python"
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    subprocess.run(
        [python, "-m", "pip", "install", *options, requirement], check=True, env=get_clean_environment()
    )
    return python


def get_clean_environment():
    return {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}


@pytest.fixture(scope="session")
def wheel_python(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory], cwd=CHECKOUT, check=True
    )
    return install_package(directory / "venv", next(directory.glob("*.whl")))


@pytest.fixture
def installed(wheel_python, tmp_path):
    """The commands of the built wheel, installed outside the checkout and run in an empty directory."""
    return Command(wheel_python, tmp_path, get_clean_environment())


@pytest.fixture(scope="session")
def real_maps():
    if not (directory := os.environ.get("HEADSTART_MAPS")):
        pytest.skip("set HEADSTART_MAPS to a directory of Dragon Age maps")
    return Path(directory).resolve()
