from method_runs import GRIDWORLD_CONFIG

import headstart as hs


def test_solver_warns_only_about_suboptimal_policies():
    assert hs.compare(method="macros", **GRIDWORLD_CONFIG).summary["notes"] == []
    exact_run = hs.compare(method="macros", source={"solver": "exact"}, **GRIDWORLD_CONFIG)
    assert exact_run.summary["notes"] == []
    assert "source" not in exact_run.summary["stages"]  # value iteration takes no steps
    (warning,) = hs.compare(method="macros", source={"episodes": 1}, **GRIDWORLD_CONFIG).summary["notes"]
    assert "source policies are far from optimal" in warning
    assert "source.episodes" in warning
