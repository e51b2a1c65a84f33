"""Composition of the configs of a sweep's jobs, which calls Hydra as rarely as possible."""

import functools
from typing import Any

from omegaconf import DictConfig, OmegaConf

from headstart.base.nested_dict import Tree
from headstart.cli.arguments import get_override_key, get_override_value
from headstart.cli.main import convert_hydra_config, get_file_names


class ConfigComposer:
    """Composes a config for each list of overrides.

    Hydra takes 60 ms for each config. Lists that differ only in numbers share one composition, with a
    placeholder for each number, unless the config has an interpolation, which could read one.
    """

    def __init__(self, sweeper: Any, parser: Any) -> None:
        self._sweeper = sweeper
        self._parser = parser
        self._compose_template = functools.cache(self._compose_template)  # type: ignore[method-assign]
        self._parse_number = functools.cache(self._parse_number)  # type: ignore[method-assign]

    def compose_config(self, overrides: tuple[str, ...]) -> tuple[Tree, dict[str, str]]:
        """Return the config that Hydra composes from `overrides`, and the file selected in each group."""
        numbers: dict[str, float] = {}
        template_overrides = list(overrides)
        for index, override in enumerate(overrides):
            key = get_override_key(override)
            if not override.startswith("++") or key.startswith("hydra"):
                continue
            if (number := self._parse_number(get_override_value(override))) is not None:
                placeholder = f"__number_{index}__"
                numbers[placeholder] = number
                template_overrides[index] = f"++{key}={placeholder}"
        template, file_names = self._compose_template(tuple(template_overrides))
        if template is None:
            config = self._load_config(overrides)
            return convert_hydra_config(config, config.hydra), file_names
        return _replace_placeholders(template, numbers), file_names

    def _parse_number(self, text: str) -> float | None:
        value = self._parser.parse_overrides([f"key={text}"])[0].value()
        return value if isinstance(value, int | float) else None

    def _compose_template(self, overrides: tuple[str, ...]) -> tuple[Tree | None, dict[str, str]]:
        """Return the config, or None if it has an interpolation, and the file selected in each group."""
        config = self._load_config(overrides)
        user_config = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        template = None if "${" in str(user_config) else convert_hydra_config(config, config.hydra)
        return template, get_file_names(config.hydra)

    def _load_config(self, overrides: tuple[str, ...]) -> DictConfig:
        loader = self._sweeper.hydra_context.config_loader
        return loader.load_sweep_config(self._sweeper.config, list(overrides))


def _replace_placeholders(value: Any, numbers: dict[str, float]) -> Any:
    match value:
        case dict():
            return {key: _replace_placeholders(item, numbers) for key, item in value.items()}
        case list():
            return [_replace_placeholders(item, numbers) for item in value]
        case str():
            return numbers.get(value, value)
    return value
