"""The user's choice of a report's arms, their order and labels, and the reference scores."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, FiniteFloat, StringConstraints

from headstart.base.errors import InputError
from headstart.base.settings import Settings, suggest_name
from headstart.report.collection import EnvResults


class ReportSelection(Settings):
    """Every name in these settings is a default name, from before `rename` applies."""

    arms: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The arms to show, in order. Null shows all. A method's name stands for its arms."""
    rename: dict[str, Annotated[str, StringConstraints(pattern=r"\S")]] = Field(default_factory=dict)
    """The label to show, by the name of an arm or an environment."""
    reference_scores: dict[str, tuple[FiniteFloat, FiniteFloat]] = Field(default_factory=dict)
    """By environment, the values of the metric that are normalized to 0 and to 1."""

    def find_reference_scores(self, groups: Sequence[EnvResults]) -> dict[EnvResults, tuple[float, float]]:
        """Return `reference_scores` by group."""
        for name, (zero_score, unit_score) in self.reference_scores.items():
            if not any(group.name == name for group in groups):
                raise InputError(
                    f"There are reference scores for {name!r}, but no environment has that name. "
                    f"{_list_environments(groups)}"
                )
            if zero_score == unit_score:
                raise InputError(f"The two reference scores of {name} must differ. Both are {zero_score:g}.")
        scores = self.reference_scores
        return {group: scores[group.name] for group in groups if group.name in scores}

    def apply_to_groups(self, groups: Sequence[EnvResults]) -> list[EnvResults]:
        """Filter, order and rename the arms of `groups` in place. Return the groups that still have one."""
        self._reject_unknown_names(groups)
        titles = {group.title for group in groups}
        for group in groups:
            self._filter_arms(group)
            self._rename_arms(group)
            group.name = self.rename.get(group.name, group.name)
        if len({group.title for group in groups}) < len(titles):
            raise InputError("Two environments are renamed to the same label. Give each its own.")
        selected_groups = [group for group in groups if group.arms]
        arms_by_name = {arm.name: arm for group in selected_groups for arm in group.arms}
        for group in selected_groups:
            group.report_arms = list(arms_by_name.values())
        return selected_groups

    def _reject_unknown_names(self, groups: Sequence[EnvResults]) -> None:
        for name in self.arms or ():
            if not any(group.find_arms(name) for group in groups):
                raise build_unknown_arm_error(f"No arm is called {name!r}.", name, groups)
        for name in self.rename:
            if not any(group.find_arms(name) or group.name == name for group in groups):
                error = build_unknown_arm_error(f"No arm or environment is called {name!r}.", name, groups)
                raise InputError(f"{error} {_list_environments(groups)}")

    def _filter_arms(self, group: EnvResults) -> None:
        if self.arms is not None:
            selected_arms = list(dict.fromkeys(arm for name in self.arms for arm in group.find_arms(name)))
            group.hidden_arms = [arm for arm in group.arms if arm not in selected_arms]
            group.arms = selected_arms

    def _rename_arms(self, group: EnvResults) -> None:
        for name, label in self.rename.items():
            for arm in group.find_arms(name):
                arm.name = self.rename.get(arm.default_name, label)  # its own name precedes its method's
        named_arms = {*group.arms, *(arm.baseline for arm in group.arms if arm.baseline)}
        for label, count in Counter(arm.name for arm in named_arms).items():
            if count > 1 and label in self.rename.values():
                names = sorted(repr(arm.default_name) for arm in named_arms if arm.name == label)
                raise InputError(
                    f"On {group.name}, the arms {' and '.join(names)} would have the same label, {label!r}. "
                    "Give each its own."
                )


def _list_environments(groups: Sequence[EnvResults]) -> str:
    return f"The environments are {', '.join(dict.fromkeys(repr(group.name) for group in groups))}."


def build_unknown_arm_error(message: str, name: str, groups: Sequence[EnvResults]) -> InputError:
    """Return an error with `message`, the arm that is closest to `name` if any is close, and all the arms."""
    names = dict.fromkeys(arm.default_name for group in groups for arm in group.all_arms)
    hint = suggest_name(name, names)
    hints = [hint] if hint.endswith("?") else []
    return InputError(" ".join([message, *hints, f"The arms are {', '.join(map(repr, names))}."]))
