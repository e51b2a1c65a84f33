import numpy as np
import pytest

import headstart as hs
from headstart.config.resolve import resolve_config, restore_config

ROOMS = {"name": "four_rooms", "size": 13}


def list_labels(**config):
    return [candidate.label for candidate in resolve_config({"control": True, **config}).controls]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return hs.compare(
        env=ROOMS,
        method="ez_greedy",
        controls=[{"method": "none"}, {"learner": "rmax", "method": "empty_model"}],
        tuning={"trials": 2},
        tasks={"n_heldout": 4, "n_validation": 3},
        eval={"episodes": 20},
        seed=[0, 1],
        jobs=1,
        report={"figures": False},
        out=tmp_path_factory.mktemp("control"),
    )


def test_default_candidates_suit_task_and_method():
    exploration_methods = ["none", "repeat_macros", "ez_greedy", "count_bonus"]
    assert list_labels(env="four_rooms", method="macros") == [
        *(f"q_learning with {name}" for name in exploration_methods),
        *(f"rmax with {name}" for name in ("none", "count_bonus", "empty_model")),
        "q_learning with random_macros",
    ]
    assert list_labels(env="cartpole", learner="reinforce", method="none") == [
        f"{learner} with {name}" for learner in ("reinforce", "dqn", "ppo") for name in exploration_methods
    ]


def test_candidates_have_settings_of_their_own_runs():
    config = resolve_config(
        {"env": "four_rooms", "learner": {"name": "rmax", "known_count": 3}, "control": True}
    )
    learners = {candidate.label: candidate.learner for candidate in config.controls}
    assert learners["q_learning with none"] == resolve_config({"env": "four_rooms"}).learner
    assert learners["rmax with empty_model"] == hs.RMax(known_count=3, optimism=0)
    assert config.tune
    assert restore_config(config.to_record()).controls == config.controls


def test_control_is_selected_on_validation_tasks_with_equal_trials(sweep):
    run = sweep.runs[0]
    tuning = run.summary["arms"]["control"]["tuning"]
    assert [trial["settings"]["learner.name"] for trial in tuning["trials"]] == ["q_learning"] * 2 + [
        "rmax"
    ] * 2
    assert tuning["picked"] == max(tuning["trials"], key=lambda trial: trial["mean_return"])["settings"]
    assert tuning["picked"]["method.name"] == "empty_model"
    settings = {key: value for key, value in tuning["picked"].items() if not key.endswith(".name")}
    alone = hs.compare(
        env=ROOMS,
        learner="rmax",
        method="empty_model",
        baseline=False,
        tasks={"n_heldout": 4},
        eval={"episodes": 20},
        jobs=1,
        **settings,
    )
    assert run.metrics["control"]["regret"] == next(iter(alone.metrics.values()))["regret"]
    assert run.summary["arms"]["control"]["source_steps"] == 0


def test_report_gives_gain_over_control_and_plain_learner(sweep):
    none, control, arm = np.mean(
        [[arm["regret"] for arm in run.metrics.values()] for run in sweep.runs], axis=0
    )
    text = (sweep.path / "report" / "table.md").read_text().replace("\\", "")
    assert "than the best source-free control, rmax with empty_model (" in text.partition("\n")[0]
    row = text.partition("minus control")[2].splitlines()[2]
    over_control, over_plain, share, _ = (cell.split()[0] for cell in row.split("|")[2:-1])
    expected = [control - arm, none - arm, arm / control]
    assert [float(over_control), float(over_plain), float(share)] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"tune": False}, "needs tune=true"),
        ({"protocol": "sequential"}, "needs protocol=transfer"),
        ({"controls": [{"method": "macros"}]}, "trains on source tasks"),
        ({"controls": ["none"]}, "should have a learner, a method or both"),
        (
            {"controls": [{"learner": "rmax", "method": "repeat_macros"}]},
            "rmax with repeat_macros cannot run",
        ),
        ({"arm": "control"}, "the control's name"),
    ],
)
def test_invalid_control_is_rejected(config, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env="chain", method="ez_greedy", control=True, budget="smoke", **config)


def test_preset_can_request_control_and_command_can_refuse_it():
    config = {"env": "chain", "suggests": {"control": True}}
    assert resolve_config(config).controls
    assert resolve_config(config | {"control": False}).controls is None
