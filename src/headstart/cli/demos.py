"""The `headstart-demos` command."""

import argparse

from headstart.base.serialization import expand_path
from headstart.cli import console
from headstart.config.groups import register_config_directories
from headstart.runs import Run


def main() -> None:
    description = "Export the demonstrations of a run's source tasks as a local Minari dataset."
    parser = argparse.ArgumentParser("headstart-demos", description=description)
    parser.add_argument("run", type=expand_path, metavar="DIR", help="the directory of a finished run")
    parser.add_argument(
        "--out", type=expand_path, metavar="DIR", required=True, help="the dataset's directory"
    )
    parser.add_argument(
        "--config-dir", type=expand_path, metavar="DIR", help="the directory of your own modules"
    )
    arguments = parser.parse_args()
    register_config_directories(arguments.config_dir)
    with console.handle_errors():
        Run.from_directory(arguments.run).export_demos(arguments.out)
        console.stdout.print(f"Written. Learn from it with demos={arguments.out}")
