"""Option-critic as a transfer method, and the behavior that it shares with eigenoptions."""

import pytest

import headstart as hs

SMOKE_SETTINGS = {"env": {"name": "four_rooms", "size": 13}, "budget": "smoke", "baseline": False}


def test_option_critic_adapts_a_copy_of_the_prior():
    run = hs.compare(**SMOKE_SETTINGS, method="option_critic")
    reloaded_run = hs.compare(**SMOKE_SETTINGS, prior=run.path, jobs=1)
    assert list(reloaded_run.metrics.values()) == list(run.metrics.values())
    assert run.prior.skills.policies.std() > 0.05  # the initial policies are uniform


@pytest.mark.parametrize("method", ["eigenoptions", "option_critic"])
def test_tabular_options_cover_all_source_maps_and_run_on_a_disjoint_map(method, tmp_path):
    for index, row in enumerate(["...@@@@@@@@@", "@@@.....@@@@", "@@@@@@@@...."]):
        rows = "\n".join([row] * (1 + 4 * index) + ["@" * 12] * (8 - 4 * index))
        (tmp_path / f"{index}.map").write_text(f"type octile\nheight 9\nwidth 12\nmap\n{rows}\n")
    env = {"name": "dragon_age", "maps": str(tmp_path)}
    run = hs.compare(env=env, tasks={"n_source": 2, "n_heldout": 1}, method=method, budget="smoke")
    state_counts = [run.make_env("source", index).observation_space.n for index in range(2)]
    assert len(run.prior.skills.features) == sum(state_counts)
    with pytest.raises(hs.InputError, match="none of those states"):
        run.prior.wrap(run.make_env("heldout", 0))


@pytest.mark.parametrize("method", ["eigenoptions", "option_critic"])
def test_option_baselines_reject_continuous_actions(method):
    with pytest.raises(hs.InputError, match="needs discrete actions"):
        hs.compare(env="mountain_car", method=method)
