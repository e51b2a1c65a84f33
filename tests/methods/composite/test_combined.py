import pytest
from method_runs import get_arm_metrics

import headstart as hs
from headstart.config.resolve import resolve_config


def test_combined_trains_advisor_over_options_and_round_trips(tmp_path):
    eval_config = {"env": {"name": "four_rooms", "size": 13}, "budget": "smoke"}
    config = eval_config | {"source": {"demonstrations": 1}}
    run = hs.compare(**config, method="combined", out=tmp_path)
    assert run.prior.explorer.skill_count == len(run.prior.skill_names) > 0
    options = hs.compare(**config, method="options").prior.skills
    assert run.prior.skills.weights.tolist() == options.weights.tolist()
    assert get_arm_metrics(hs.compare(**eval_config, prior=tmp_path)) == get_arm_metrics(run)
    assert resolve_config(run.config).method == resolve_config({**config, "method": "combined"}).method


def test_combined_rejects_member_with_own_learner():
    with pytest.raises(hs.InputError, match="its own learner"):
        hs.compare(env="four_rooms", method={"name": "combined", "parts": ["option_critic"]})
