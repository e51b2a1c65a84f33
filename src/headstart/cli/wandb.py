"""The `headstart-wandb` command."""

import argparse
import sys

from headstart.base.errors import HeadstartError
from headstart.base.serialization import expand_path
from headstart.cli import console
from headstart.config.experiment import WandbConfig
from headstart.integrations.wandb.logger import WandbLogger, validate_settings
from headstart.results.run_directory import RunDirectory, find_runs


def upload_run(directory: RunDirectory, wandb_config: WandbConfig) -> str:
    """Upload a finished run without recomputing it, and return the status to print."""
    record = directory.read_config()
    summary = directory.read_summary()
    if record is None or summary is None or directory.get_status() != "finished":
        return "skipped, since it is unfinished"
    wandb_logger = WandbLogger(wandb_config, directory)
    if wandb_logger.is_up_to_date(summary["key"]):
        return "already there"
    with wandb_logger.open_session(record, summary["key"]):
        pass  # closing the session uploads the stored results
    return "sent" if wandb_logger.is_up_to_date(summary["key"]) else "failed"


def save_dashboard(entity: str, project: str) -> str:
    """Save the workspace to a project, and return its URL."""
    from headstart.integrations.wandb.dashboard import build_workspace

    workspace = build_workspace(entity, project)
    try:
        return str(workspace.save().url)
    except Exception as error:
        raise HeadstartError(f"W&B did not save the workspace to {entity}/{project}: {error}") from None


def main() -> None:
    description = "Upload finished runs to Weights & Biases, or create a dashboard there."
    parser = argparse.ArgumentParser("headstart-wandb", description=description)
    subparsers = parser.add_subparsers(dest="command", required=True)
    upload_parser = subparsers.add_parser("upload", help="send finished runs, each as one W&B run")
    upload_parser.add_argument("directories", nargs="+", type=expand_path, metavar="DIR")
    upload_parser.add_argument("--mode", choices=("online", "offline"), default="online")
    upload_parser.add_argument("--group")
    dashboard_parser = subparsers.add_parser("dashboard", help="save Headstart's workspace to a project")
    for subparser in (upload_parser, dashboard_parser):
        subparser.add_argument("--project", default=WandbConfig().project)
        subparser.add_argument("--entity", required=subparser is dashboard_parser)
    arguments = parser.parse_args()
    with console.handle_errors():
        overrides = {key: value for key, value in vars(arguments).items() if key in WandbConfig.model_fields}
        wandb_config = WandbConfig.parse({"mode": "online"} | overrides)
        validate_settings(wandb_config)
        if arguments.command == "dashboard":
            console.stdout.print(save_dashboard(arguments.entity, wandb_config.project))
            return
        statuses = []
        for directory in find_runs(arguments.directories):
            statuses.append(upload_run(directory, wandb_config))
            console.stdout.print(f"{directory.path}: {statuses[-1]}")
        sys.exit(int("failed" in statuses))
