"""A YAML reader with Hydra's syntax, and with errors that name the file and the line."""

import itertools
from pathlib import Path
from typing import Any

import yaml
from omegaconf._yaml import get_yaml_loader  # OmegaConf.load would parse ${...} in a preset's text

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree

MAX_DEPTH = 32
_NON_STRING_KEYS = ("on", "off", "yes", "no", "true", "false", "null", "~")
_START_TOKENS = (
    yaml.BlockMappingStartToken,
    yaml.BlockSequenceStartToken,
    yaml.FlowMappingStartToken,
    yaml.FlowSequenceStartToken,
)
_END_TOKENS = (yaml.BlockEndToken, yaml.FlowMappingEndToken, yaml.FlowSequenceEndToken)


def read_yaml(path: Path) -> Tree:
    """Return the mapping in the file at `path`.

    As in Hydra, 1e-3 is a number. Duplicate keys, and recursive or exponential aliases, are errors.
    """
    loader = get_yaml_loader()
    try:
        text = path.read_text(encoding="utf-8")
        _validate_tokens(text, loader)
        tree = yaml.load(text, loader)
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: {error}. Save it as UTF-8.") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"Cannot read {path}: {reason}") from None
    if not isinstance(tree, dict | None):
        raise InputError(f"{path} must contain keys and values.")
    return {str(key): value for key, value in (tree or {}).items()}


def _validate_tokens(text: str, loader: type) -> None:
    """Raise `ValueError` for nesting beyond `MAX_DEPTH`, and for a key that YAML reads as no string."""
    depth = 0
    token: Any
    for previous_token, token in itertools.pairwise(yaml.scan(text, loader)):
        line_number = token.start_mark.line + 1
        depth += isinstance(token, _START_TOKENS) - isinstance(token, _END_TOKENS)
        if depth > MAX_DEPTH:
            raise ValueError(f"line {line_number} is nested more than {MAX_DEPTH} levels deep.")
        is_key = isinstance(previous_token, yaml.KeyToken) and isinstance(token, yaml.ScalarToken)
        if is_key and token.plain and token.value.lower() in _NON_STRING_KEYS:
            raise ValueError(
                f"in line {line_number}, YAML reads the key {token.value} as a boolean or null. "
                f"Quote it: '{token.value}'."
            )
