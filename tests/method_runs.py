"""Small run configs for the tests of methods, and access to the method's metrics."""

GRIDWORLD_CONFIG = {
    "env": {"name": "gridworld", "size": 20},
    "budget": "small",
    "eval": {"episodes": 5},
    "baseline": False,
}
FOUR_ROOMS_CONFIG = {"env": {"name": "four_rooms", "size": 25}, "budget": "small", "eval": {"episodes": 200}}
SMOKE_CONFIG = {"budget": "smoke", "baseline": False}


def get_arm_metrics(run):
    """Return the metrics of the method's arm, which follows the baseline's."""
    return list(run.metrics.values())[-1]
