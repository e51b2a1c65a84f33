"""Conditions such as `learner=ppo|reinforce method=advisor`, which match if all their tests do."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from headstart.base.nested_dict import Tree


class KeyTest(NamedTuple):
    """One KEY=PATTERN|PATTERN term of a condition."""

    key: str
    patterns: tuple[str, ...]
    """The alternative values, each with shell-style wildcards."""

    def find_match(self, assignments: Sequence[str]) -> str | None:
        """Return the first of `assignments`, which are KEY=VALUE strings, that matches a pattern."""
        for value_pattern in self.patterns:
            pattern = f"{self.key}={value_pattern}"
            matches = [pattern] if pattern in assignments else fnmatch.filter(assignments, pattern)
            if matches:
                return matches[0]
        return None


class ConditionalBlock(NamedTuple):
    """Settings that apply if all the tests match."""

    tests: tuple[KeyTest, ...]
    settings: Tree

    @property
    def has_budget_test(self) -> bool:
        return any(test.key == "budget" for test in self.tests)

    @property
    def precedence(self) -> tuple[bool, int, bool]:
        """The sort key among the blocks of one file. A higher one overrides a lower one."""
        keys = [test.key for test in self.tests]
        return any(key.startswith("env.") for key in keys), len(keys), "method" in keys


def parse_condition(condition: str) -> tuple[KeyTest, ...]:
    """Return the tests in `condition`, which are separated by whitespace."""
    terms = (term.partition("=") for term in re.split(r"\s+(?=[\w.]+=)", condition.strip()))
    return tuple(KeyTest(key, tuple(value.split("|"))) for key, _, value in terms)


def iterate_blocks(suggestions: Tree, tests: tuple[KeyTest, ...] = ()) -> Iterator[ConditionalBlock]:
    """Yield the unconditional settings, then each `when:` block. A nested block inherits `tests`."""
    yield ConditionalBlock(tests, {key: value for key, value in suggestions.items() if key != "when"})
    for condition, nested_suggestions in suggestions.get("when", {}).items():
        yield from iterate_blocks(nested_suggestions, tests + parse_condition(condition))
