import pytest
from report_runs import RISING_RETURNS, load_directory, sample_noise, write_synthetic_run

import headstart as hs
from headstart.config.presets import PresetAnalysis, list_preset_files, load_preset
from headstart.reproduction import claims
from headstart.reproduction.quantities import QUANTITIES

PRESET_YAML = """
title: Custom
seeds: 3
shared: {env: four_rooms, env.size: 11, eval.episodes: 40, tasks.n_heldout: 8, baseline: false}
arms:
  - {arm: learner, method: none}
  - {arm: walker, method: none, learner.epsilon: 1}
  - {arm: short, method: random_macros, method.count: 3, method.longest: 2}
published:
  - {label: Skill count, arm: short, quantity: skills, value: 4}
claims:
  - {text: A, arm: learner, beats: walker}
  - {text: B, arm: walker, beats: learner, metric: regret}
  - {text: C, arm: short, quantity: skills, between: [3, 3]}
  - {text: D, arm: short, quantity: probability r, between: [0.5, 1]}
  - {text: E, arm: learner, beats: walker, where: {env.size: 13}}
"""
PRESET_ARGUMENTS = ("--config-dir", "configs", "experiments=custom", "out=sweep")


def write_preset(command, text):
    directory = command.cwd / "configs" / "experiments"
    directory.mkdir(parents=True)
    (directory / "custom.yaml").write_text(text)


def list_verdicts(directory):
    return [verdict.verdict for verdict in claims.evaluate_claims(load_directory(directory))]


@pytest.mark.parametrize(
    ("baseline_curve", "curve", "noise_std", "expected"),
    [
        (RISING_RETURNS, RISING_RETURNS + 5, 1, "reproduced"),
        (RISING_RETURNS, RISING_RETURNS - 5, 1, "contradicted"),
        (RISING_RETURNS, 0, 1, "reproduced"),
        (-30, -20, 1, "no verdict"),
        (RISING_RETURNS, RISING_RETURNS, 0, "no verdict"),
        (0, 0, 0, "no verdict"),
    ],
)
def test_verdict_requires_learning_and_variation(baseline_curve, curve, noise_std, expected, tmp_path):
    preset = {"title": "Test", "claims": [{"text": "It helps.", "arm": "method", "beats": "none"}]}
    for seed in range(5):
        returns = curve + noise_std * sample_noise(seed + 10)
        baseline_returns = baseline_curve + noise_std * sample_noise(seed)
        write_synthetic_run(tmp_path, seed, returns, baseline_returns, preset=preset)
    assert list_verdicts(tmp_path) == [expected]


def test_quantity_of_baseline_ignores_prior_of_its_run(tmp_path):
    write_synthetic_run(tmp_path, 0)
    (group,) = load_directory(tmp_path).groups
    assert [QUANTITIES["skills"](arm.first_result) for arm in group.arms] == [0, 2]


def test_user_preset_verdicts_follow_from_data(command):
    write_preset(command, PRESET_YAML)
    sweep_directory = command.cwd / "sweep"
    assert "2 jobs" in command(*PRESET_ARGUMENTS, "method=none", "seed=0").stderr
    assert set(list_verdicts(sweep_directory)) == {"inconclusive"}
    assert "9 jobs" in command(*PRESET_ARGUMENTS, "hydra/launcher=joblib").stderr
    expected = ["reproduced", "contradicted", "reproduced", "contradicted", "inconclusive"]
    assert list_verdicts(sweep_directory) == expected
    assert "| Skill count | 4.00 | 3.00 ± 0 |" in (sweep_directory / "report" / "table.md").read_text()
    assert "Choose from: none, random_macros" in command.expect_error(*PRESET_ARGUMENTS, "method=macros")


@pytest.mark.parametrize("name", list_preset_files())
def test_built_in_preset_claims_name_its_arms(name):
    preset = load_preset(name)
    claims.validate_preset_names(preset)
    arm_names = {arm["arm"] for arm in preset.list_variants()} | {"none"}  # every run's baseline
    assert {selector.arm for selector in (*preset.claims, *preset.published)} <= arm_names
    assert {claim.beats for claim in preset.claims} <= arm_names | {None}


@pytest.mark.parametrize(
    "fragment", ["arm: short, quantity: skills, value", "beats: walker}", "arm: walker, beats"]
)
def test_preset_with_unknown_arm_is_rejected_before_running(fragment, command):
    misspelled_fragment = fragment.replace("short", "shortt").replace("walker", "walkr")
    write_preset(command, PRESET_YAML.replace(fragment, misspelled_fragment))
    message = command.expect_error(*PRESET_ARGUMENTS)
    assert "no arm is called" in message
    assert "Did you mean" in message
    assert not (command.cwd / "sweep").exists()


@pytest.mark.parametrize(
    ("key", "hint"), [("env.sise", "env.size"), ("env", "env.name"), ("method.count", "tasks.n_heldout")]
)
def test_preset_with_unknown_where_key_is_rejected_before_running(key, hint, command):
    write_preset(command, PRESET_YAML.replace("{env.size: 13", f"{{{key}: 13"))
    message = command.expect_error(*PRESET_ARGUMENTS)
    assert f"where has '{key}'" in message
    assert hint in message
    assert not (command.cwd / "sweep").exists()


def test_claims_find_their_arms_after_command_line_override(command):
    command("experiments=fig_3_8", "budget=smoke", "method=none,macros", "learner.step_size=0.5", "out=sweep")
    first, second, *_ = claims.evaluate_claims(load_directory(command.cwd / "sweep"))
    assert first.evidence.startswith("mean return, macros minus none: ")
    assert second.evidence == "not run, or with several settings: eigenoptions"


@pytest.mark.parametrize(
    ("quantity", "message"),
    [("skils", "Did you mean skills"), ("probability", "argument: 'name'"), ("skills 3", "too many")],
)
def test_validate_preset_names_rejects_invalid_quantity(quantity, message):
    claim = {"text": "A", "arm": "none", "quantity": quantity, "between": [0, 1]}
    with pytest.raises(hs.InputError, match=message):
        claims.validate_preset_names(PresetAnalysis(title="Custom", claims=[claim]))
