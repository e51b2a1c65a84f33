import pytest
from report_runs import RISING_RETURNS, render_outputs, write_arm_runs, write_synthetic_run

import headstart as hs


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([19, 20, 21], "is better than none in mean return (+20.0, 95% interval [17.5, 22.5], 3 seeds)"),
        ([-9, -10, -11], "is worse than none in mean return (-10.0, 95% interval [-12.5, -7.52], 3 seeds)"),
        (
            [0, 1, 2],
            "is not shown to be better or worse than none in mean return (+1.00, 95% interval [-1.48",
        ),
        ([0, 0], "is equal to none"),
        ([20], "did better than none in mean return (+20.0); one seed is too few to conclude."),
    ],
)
def test_answer_follows_the_interval(gains, expected, tmp_path):
    """With a standard deviation of 1 over 3 seeds, the interval's half-width is 4.303 / sqrt(3) = 2.48."""
    write_arm_runs(tmp_path, "mine", gains)
    assert hs.build_report(tmp_path).answer.startswith(f"On Acrobot-v1, mine {expected}")


def test_lower_regret_is_better(tmp_path):
    write_arm_runs(tmp_path, "mine", [9, 10, 11])
    assert "is better than none in regret (-10.0" in hs.build_report(tmp_path, metric="regret").answer


def test_answer_counts_every_arm(tmp_path):
    for name, gains in {"noisy": [-50, 50, 150], "good": [9, 10, 11], "bad": [-9, -10, -11]}.items():
        write_arm_runs(tmp_path, name, gains)
    answer = hs.build_report(tmp_path).answer
    assert "good, the best of 3 arms, is better than none" in answer
    assert answer.endswith("; in all, 1 better, 1 worse, 1 inconclusive.")


def test_answer_counts_environments(tmp_path):
    for env_id, gains in {"A-v0": [9, 10, 11], "B-v0": [-9, -10, -11], "C-v0": [0, 1, 2]}.items():
        write_arm_runs(tmp_path, "mine", gains, env_id)
    expected = "mine is better than none on 1 of 3 environments, worse on 1, inconclusive on 1"
    assert expected in hs.build_report(tmp_path).answer


def test_answer_says_when_nothing_is_compared(tmp_path):
    write_arm_runs(tmp_path, "mine", [9, 10, 11])
    assert "no gain is measured" in hs.build_report(tmp_path, arms=["none"]).answer


def test_answer_mentions_unfinished_runs(tmp_path):
    write_arm_runs(tmp_path, "mine", [9, 10, 11, -1000])
    (tmp_path / "run3" / "summary.json").unlink()
    assert hs.build_report(tmp_path).answer.endswith("; unfinished runs are left out.")


def test_every_output_opens_with_the_answer(tmp_path, capsys):
    write_arm_runs(tmp_path, "mine", [9, 10, 11])
    outputs = render_outputs(tmp_path, capsys)
    texts = [
        outputs["terminal"],
        outputs["table.md"],
        outputs["index.html"].partition('</h1>\n<p class="answer">')[2],
    ]
    assert all(text.startswith("On Acrobot-v1, mine is better than none") for text in texts)


@pytest.mark.parametrize("arms", [None, ["mine"]])
def test_answer_says_when_the_control_does_better(arms, tmp_path):
    write_arm_runs(tmp_path, "mine", [19, 20, 21])
    tuning = {"picked": {"learner.name": "rmax", "method.name": "none"}, "steps": 1, "trials": []}
    arm_fields = {"method": "control", "settings": {"method": {"name": "control"}}, "tuning": tuning}
    config_fields = {"env": {"name": "gymnasium", "id": "Acrobot-v1"}}
    for seed in range(3):
        returns = RISING_RETURNS + 50
        write_synthetic_run(
            tmp_path, seed, returns, arm_name="control", arm_fields=arm_fields, config_fields=config_fields
        )
    answer = hs.build_report(tmp_path, arms=arms).answer
    assert answer.startswith("On Acrobot-v1, mine is better than none")
    assert (
        "; mine is worse than the best source-free control, rmax with none (-30.0, 95% interval [-32.5"
        in answer
    )
