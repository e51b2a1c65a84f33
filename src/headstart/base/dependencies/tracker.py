"""The dependencies of a run, which are stored with each result and checked before a result is reused.

Code is known before the run, and is part of each result's key. Files and simulators are known only once the
environment has run, so they are stored beside the result, as a mapping from a label to a digest or a version.
"""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from headstart.base.dependencies import audit
from headstart.base.dependencies.code import describe_code, get_package_version
from headstart.base.dependencies.imports import find_import_closure, list_named_files
from headstart.base.dependencies.locations import hash_path
from headstart.base.errors import HeadstartError

_SIMULATORS = ("ale_py", "Box2D", "minigrid", "mujoco")
_LOCATION_LABEL = "location"


def _format_file_label(file: str) -> str:
    """Use a relative path where possible, so that two copies of a project have the same labels."""
    if Path(file).is_relative_to(Path.cwd()):
        return f"file:{Path(file).relative_to(Path.cwd())}"
    return f"file:{file}"


class DependencyTracker:
    """Tracks the dependencies of one run. It is picklable, so that worker processes can record files too."""

    def __init__(self, root_modules: Iterable[str] = ()) -> None:
        """Hash `root_modules`, which define the run's environment, wrappers, learner and method."""
        self.code: dict[str, str] = {}
        self._sources: dict[str, str] = {}
        for module in sorted(root_modules):
            self.code |= describe_code(module)
            if f"module:{module}" in self.code:
                self._sources |= {module: ""} | find_import_closure(module).user_modules
        self._location = " ".join([str(Path.cwd()), *sorted(self._sources.values())])
        self._inputs: dict[str, str] = {}  # of the results that the run has used
        for module in audit.preloaded_modules.intersection(self._sources):
            source_file = self._sources[module]
            for path in list_named_files(source_file) if source_file else ():
                audit.files_by_reader[module].setdefault(str(path), hash_path(str(path)))

    @property
    def has_user_code(self) -> bool:
        """Whether the run depends on a module that is not part of an installed package."""
        return bool(self._sources)

    def collect_inputs(self) -> dict[str, str]:
        """Return the files and the simulators that the run has used so far, in any process."""
        inputs = {f"package:{name}": get_package_version(name) for name in _SIMULATORS if name in sys.modules}
        for reader in (audit.SIMULATOR, *self._sources):
            for file, digest in list(audit.files_by_reader.get(reader, {}).items()):
                if file not in self._sources.values():
                    inputs |= {_format_file_label(file): digest, _LOCATION_LABEL: self._location}
        self.add_inputs(inputs)
        return dict(self._inputs)

    def is_current(self, inputs: Mapping[str, str]) -> bool:
        """Return whether the recorded `inputs` of a stored result are unchanged."""
        return all(self._get_current_value(label) == value for label, value in inputs.items())

    def add_inputs(self, inputs: Mapping[str, str]) -> None:
        """Record that the run uses a result with these `inputs`."""
        for label, value in inputs.items():
            if self._inputs.setdefault(label, value) != value:
                raise HeadstartError(
                    f"The {label.replace(':', ' ', 1)} changed during the run. Run it again."
                )

    def check_sources(self) -> None:
        """Raise if a module in this worker process, which imports from disk, differs from the parent's."""
        for module, file in self._sources.items():
            if file and (audit.source_digests.get(file) or hash_path(file)) != self.code[f"module:{module}"]:
                raise HeadstartError(
                    f"{file} was edited after it was imported. Run the command again or, "
                    f"in Python, reload {module}."
                )

    def describe_run(self) -> dict[str, str]:
        """Return the labels that two runs must agree on to be pooled."""
        labels = self.code | self.collect_inputs()
        return {label: value for label, value in labels.items() if label != _LOCATION_LABEL}

    def _get_current_value(self, label: str) -> str:
        kind, _, name = label.partition(":")
        if kind == "file":
            return hash_path(str(Path(name).absolute()))
        return get_package_version(name) if kind == "package" else self._location
