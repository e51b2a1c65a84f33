"""Hydra accepts sweepers only from this namespace, and imports all of it in every program."""

from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper


class HeadstartSweeper(BasicSweeper):
    """The sweeper that conf/config.yaml selects. It imports Headstart only when a sweep starts."""

    def sweep(self, arguments: list[str]) -> Any:
        from headstart.cli.sweep import run_sweep

        run_sweep(self, self._parse_config() + arguments)
