import pytest
from method_runs import GRIDWORLD_CONFIG

import headstart as hs


def test_random_macros_are_distinct_and_within_length_range():
    macros = hs.compare(method="random_macros", **GRIDWORLD_CONFIG).prior.skills.macros
    assert len(set(macros)) == 9
    assert {len(macro) for macro in macros} <= {2, 3, 4, 5}


def test_given_macros_parses_action_names():
    prior = hs.compare(method=hs.GivenMacros(macros=["rrd", "u u"]), **GRIDWORLD_CONFIG).prior
    assert prior.skills.macros == ((0, 0, 1), (3, 3))


def test_given_macros_parses_repeats():
    prior = hs.compare(method=hs.GivenMacros(macros=["d*16", "r*2"]), **GRIDWORLD_CONFIG).prior
    assert prior.skills.macros == ((1,) * 16, (0, 0))
    assert prior.skill_names == ["d*16", "rr"]


def test_given_macros_rejects_unknown_action():
    with pytest.raises(hs.InputError, match="no action 'x'"):
        hs.compare(method=hs.GivenMacros(macros=["rx"]), **GRIDWORLD_CONFIG)
