"""Shell completion. Hydra's own covers neither the presets nor most keys."""

import contextlib

from headstart.base.errors import InputError
from headstart.cli.help import iterate_documented_keys
from headstart.config.groups import GROUPS, list_built_in_files
from headstart.config.presets import list_preset_files
from headstart.config.resolve import resolve_config

FLAGS = ("--cfg", "--config-dir", "--help", "--list", "--multirun", "--version")

# Hydra's own script completes nothing if the command's path contains a space.
BASH_SCRIPT = """\
hydra_bash_completion() {
    local words=($COMP_LINE) choices=$(COMP_LINE=$COMP_LINE COMP_POINT=$COMP_POINT headstart -sc query=bash)
    COMPREPLY=($(compgen -W "$choices" -- "${words[$COMP_CWORD]}"))
}
COMP_WORDBREAKS=${COMP_WORDBREAKS//=}
complete -o nospace -o default -F hydra_bash_completion headstart"""


def list_completions(line: str) -> list[str]:
    """Return the completions of the last word of `line`, with the keys of the groups that it selects."""
    *previous_words, last_word = line.split(" ")
    choices = {group: [*list_built_in_files(group)] for group in GROUPS}
    choices |= {"experiments": [*list_preset_files()], "hydra/launcher": ["joblib", "slurm"]}
    key, separator, value = last_word.partition("=")
    if separator:
        prefix = last_word.removesuffix(value.rpartition(",")[2])
        candidates = [prefix + name for name in choices.get(key, [])]
    else:
        overrides = (word.partition("=") for word in previous_words)
        selected_groups = {key: value.partition(",")[0] for key, _, value in overrides if key in GROUPS}
        candidates = [*FLAGS, *(f"{key}=" for key in choices)]
        with contextlib.suppress(InputError):
            candidates += [
                f"{key}=" for key, _, _ in iterate_documented_keys(resolve_config(selected_groups))
            ]
    return sorted({candidate for candidate in candidates if candidate.startswith(last_word)})
