"""Loading a prior together with the record of its source tasks."""

import dataclasses
import json
from pathlib import Path

from headstart.base.provenance import Provenance
from headstart.base.serialization import expand_path
from headstart.priors.prior import Prior
from headstart.priors.storage import read_prior
from headstart.results.run_directory import RunDirectory


def load(path: str | Path) -> Prior:
    """Return the prior at `path`, which is a prior's directory or a run directory that contains one."""
    prior = read_prior(path)
    if prior.provenance:
        return prior
    path = expand_path(path).resolve()
    prior_directory = path.parent if path.is_file() else path
    run_path = prior_directory.parent if prior_directory.name == "prior" else prior_directory
    return dataclasses.replace(prior, provenance=_read_provenance(RunDirectory(run_path)))


def _read_provenance(run_directory: RunDirectory) -> Provenance:
    """Return the source tasks and the cost that a run recorded, since a format 1 prior has no provenance."""
    config = run_directory.read_config()
    summary = run_directory.read_summary()
    if config is None or summary is None or "checksum" in config["method"]:
        return {}
    arm = summary["arms"][config["arm"]]
    splits = ("source", "validation") if config["tune"] else ("source",)
    tasks = [
        {"env": config["env"]["name"], "env_settings": config["env"], "params": record["params"]}
        for record in json.loads((run_directory.path / "tasks.json").read_bytes())
        if record["split"] in splits and "source" in arm["settings"]
    ]
    return {"tasks": tasks, "costs": {summary["key"]: arm["source_steps"]}}
