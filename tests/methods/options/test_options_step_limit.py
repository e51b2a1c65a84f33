import numpy as np

import headstart as hs


def test_options_limit_demonstration_steps_and_report_it():
    demos = [(np.full((11, 2), index), [0] * 10) for index in range(9)]
    method = {"name": "options", "max_demonstration_steps": 45}
    run = hs.compare(env="four_rooms", method=method, demos=demos, budget="smoke")
    assert len(run.prior.details["demonstrated"]["actions"]) == 40
    assert "4 of the 9 demonstrations" in " ".join(run.summary["remarks"])
