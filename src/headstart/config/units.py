"""Merging of settings that give a lifetime's budget in different units: episodes or steps."""

from collections.abc import Mapping
from typing import Any

from headstart.base.nested_dict import Tree, merge
from headstart.results.metrics import THRESHOLD_METRICS

_SECTIONS = ("source", "eval")
_UNITS = ("episodes", "steps")


def _get_section(tree: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    """Return a section, or an empty one if it is not a mapping. Validation rejects that later."""
    section = tree.get(name)
    return section if isinstance(section, Mapping) else {}


def _get_unit(tree: Mapping[str, Any], section: str) -> str | None:
    """Return the unit of the budget that `tree` sets in `section`, if it sets one."""
    return next((unit for unit in _UNITS if _get_section(tree, section).get(unit) is not None), None)


def clear_other_units(base: Tree, overrides: Mapping[str, Any]) -> Tree:
    """Return `base` without the values that are in another unit than the budgets of `overrides`."""
    for section in _SECTIONS:
        unit = _get_unit(overrides, section)
        if unit and unit != (_get_unit(base, section) or "episodes"):
            keys = (*_UNITS, "window") if section == "eval" else _UNITS
            base = merge(base, {section: dict.fromkeys(keys)})
    return base


def drop_episode_counts(settings: Tree, suggestions: Tree) -> Tree:
    """Return a budget block's `settings` without the episode counts that would replace suggested steps."""
    settings = dict(settings)
    for section in _SECTIONS:
        if _get_unit(suggestions, section) == "steps" and _get_unit(settings, section) == "episodes":
            values = dict(settings.pop(section))
            del values["episodes"]
            settings |= {section: values} if values else {}  # an empty mapping would clear the section
    return settings


def adapt_suggestions(suggestions: Tree, overrides: Tree, method_section: str) -> Tree:
    """Adapt the suggested metric and `method.episodes` to the budgets' units.

    `method_section` is the section whose budget a null `method.episodes` stands for.
    """
    if _get_section(suggestions, "report").get("metric") in THRESHOLD_METRICS.values():
        unit = _get_unit(overrides, "eval") or _get_unit(suggestions, "eval") or "episodes"
        suggestions = merge(suggestions, {"report": {"metric": THRESHOLD_METRICS[unit]}})
    if _get_unit(overrides, method_section) == "steps":
        suggestions = merge(suggestions, {"method": {"episodes": None}})
        _get_section(suggestions, "tuning").get("method", {}).pop("episodes", None)
    return suggestions
