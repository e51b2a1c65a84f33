"""Users' group files, presets and sweeps, parsed by the command in this process. No job runs."""

import os
import re
import sys
from unittest import mock

import pytest
import yaml

import headstart as hs
from headstart.cli import expansion, main, sweep
from headstart.cli.composition import ConfigComposer
from headstart.config import groups
from headstart.config.resolve import resolve_config


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command, and returns a sweep's configs, the output or the error."""

    def run_main(arguments, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        configs = []

        def collect_configs(sweeper, overrides):
            configs.extend(
                expansion.expand_sweep(sweeper, overrides, sweeper.launcher.task_function.__self__)
            )

        monkeypatch.setattr(sweep, "run_sweep", collect_configs)
        monkeypatch.setattr(sys, "argv", ["headstart", "--config-dir", str(tmp_path), *arguments.split()])
        try:
            main.main()
        except SystemExit as exit_request:
            assert exit_request.code == 2
            return capsys.readouterr().err
        return configs or capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(main.console, "configure_logging", lambda: None)
    with mock.patch.dict(os.environ):
        yield run_main
    groups.config_directories.clear()


def build_preset(arms="[{method: none}]", shared="{env: chain}", conditions="[{}]", title="Test"):
    text = f"title: {title}\nshared: {shared}\nconditions: {conditions}\narms: {arms}\n"
    return {"experiments/custom.yaml": text}


EPSILON_ARMS = "[{arm: a, method: none, learner.epsilon: 0.1}, {arm: b, method: none, learner.epsilon: 0.2}]"
ALIAS_LINES = (f"a{level + 1}: &a{level + 1} [{f'*a{level}, ' * 9}]" for level in range(9))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("defaults: random", "defaults must be a list"),
        ("defaults: [custom]", "includes itself"),
        ("name: a\nname: b", "duplicate key name"),
        ("name: a\nheldout: {off: {}}", "the key off"),
        ("name: &a [*a]", "recursive"),
        ("name: " + "[" * 500 + "]" * 500, "more than 32 levels"),
        ("\n".join(["a0: &a0 [0]", *ALIAS_LINES]), "exceeds"),
        ("name: é".encode("utf-16"), "UTF-8"),
        ("name: é".encode("cp1252"), "UTF-8"),
        ("defaults: [_self_, random]\nname: other", "overrides name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_group_file_is_named(content, message, run_command):
    error = run_command("tasks=custom --cfg job", {"tasks/custom.yaml": content})
    assert "tasks/custom.yaml" in error
    assert message in error


@pytest.mark.parametrize("group", ["learner", "experiments"])
def test_yml_extension_is_named(group, run_command):
    assert "extension .yml" in run_command(f"{group}=custom", {f"{group}/custom.yml": ""})


def test_preset_cannot_shadow_built_in(run_command):
    files = {"experiments/fig_3_7.yaml": build_preset()["experiments/custom.yaml"]}
    assert "has the name of a built-in preset" in run_command("experiments=fig_3_7", files)


def test_defaults_resolve_alike_in_command_and_python(run_command):
    record = yaml.safe_load(run_command("env=amidar learner=a3c budget=small --cfg job"))
    assert record == resolve_config({"env": "amidar", "learner": "a3c", "budget": "small"}).to_record()
    assert (record["source"]["episodes"], record["learner"]["n_steps"]) == (8, 40)


def test_condition_matches_file_name(run_command):
    files = {
        "env/custom.yaml": "defaults: [chain]\nsuggests: {when: {learner=exploring: {seed: 4}}}",
        "learner/exploring.yaml": "defaults: [q_learning]",
    }
    outputs = [
        run_command(f"env=custom learner={name} --cfg job", files) for name in ("exploring", "q_learning")
    ]
    assert [yaml.safe_load(output)["seed"] for output in outputs] == [4, 0]


@pytest.mark.parametrize(
    ("preset", "arguments", "message"),
    [
        ({"shared": "{env: cartpole}", "conditions": "[{env.force: 3}]"}, "", "env.force=3 has no effect"),
        ({"shared": "{env: chain, tuning.trials: 5}"}, "", "tuning.trials=5 has no effect"),
        ({"shared": "{env: cartpole, learner.rollout: 5}"}, "", "renamed to learner.n_steps"),
        ({"shared": "{env: chain, seed: 5}"}, "", "seed=5 has no effect"),
        ({"shared": "{env: chain, learner: exploring}", "arms": EPSILON_ARMS}, "", "learner file sets"),
        ({"arms": EPSILON_ARMS}, "learner.epsilon=0.5", "'a' and 'b' have the same settings"),
        ({"arms": EPSILON_ARMS.replace("arm: b", "arm: a")}, "", "have the name 'a'"),
        ({"arms": "[{method: none}, {method: none}]"}, "", "arm 1 .* and arm 2 .* give the same jobs"),
        ({"conditions": "[{eval.repeats: 1}, {}]"}, "", "condition 1 .* give the same jobs"),
    ],
)
def test_preset_is_rejected(preset, arguments, message, run_command):
    files = build_preset(**preset) | {"learner/exploring.yaml": "defaults: [q_learning]\nepsilon: 0.5"}
    assert re.search(message, run_command(f"experiments=custom budget=smoke {arguments}", files))


def test_budget_keeps_conditions_distinct(run_command):
    files = build_preset(conditions="[{eval.episodes: 30}, {eval.episodes: 40}]")
    configs = run_command("experiments=custom budget=smoke", files)
    assert [(config.eval.episodes, config.tasks.n_heldout) for config in configs] == [(30, 2), (40, 2)]


def test_command_key_replaces_conditions(run_command, capsys):
    files = build_preset(conditions="[{env.length: 5}, {env.length: 6}]")
    (config,) = run_command("experiments=custom budget=smoke env.length=7", files)
    assert config.env.length == 7
    assert "sets env.length in all" in capsys.readouterr().err


def test_preset_key_needs_only_one_job(run_command):
    conditions = "[{source.demonstrations: 1}, {source.demonstrations: 2}]"
    files = build_preset("[{method: none}, {method: macros}]", conditions=conditions)
    configs = run_command("experiments=custom budget=smoke", files)
    assert [config.arm for config in configs] == ["none", "macros", "macros"]
    assert len(run_command("experiments=custom budget=smoke method=none")) == 1


def test_preset_merges_nested_sections_and_keeps_strings(run_command):
    shared = "{env: {name: chain, length: 9}, learner: {epsilon: 0.5}, eval: {episodes: 5}}"
    files = build_preset("[{method: none, eval: {repeats: 2}}]", shared, title="In ${ and 5%")
    (config,) = run_command("experiments=custom budget=smoke", files)
    assert (config.env.length, config.learner.epsilon) == (9, 0.5)
    assert (config.eval.episodes, config.eval.repeats, config.preset.title) == (5, 2, "In ${ and 5%")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learner.epsilon=0.1,0.10", "give the same jobs"),
        ("report.metric=regret,mean_return", "give the same jobs"),
        ("arm=a,b", "'a' and 'b' have the same settings"),
        ("arm=a method=none,macros", "have the name 'a'"),
        ("method=none,macros source.solver=exact source.episodes=5", "source.episodes has no effect"),
        ("learner=q_learning,dqn learner.step_size=0.1,0.2", "was renamed to learner.learning_rate"),
        ("method=none,macros_huffman method.most=3", "was renamed to method.max_macros"),
        ("tuning.trials=2,3", "tuning.trials has no effect"),
    ],
)
def test_sweep_is_rejected(arguments, message, run_command):
    assert message in run_command(f"-m env=chain {arguments}")


@pytest.mark.parametrize("value", ["5", "5,6"])
def test_sweep_logs_unused_key_once(value, run_command, caplog):
    configs = run_command(f"-m env=chain method=none,ez_greedy source.episodes={value}")
    assert [config.arm for config in configs] == ["none", "ez_greedy"]
    (message,) = caplog.messages
    assert message.startswith("source.episodes is unused with method=")


def test_preset_logs_unused_key(run_command, caplog):
    files = build_preset(shared="{env: chain, source.episodes: 5}")
    assert len(run_command("experiments=custom budget=smoke", files)) == 1
    assert "source.episodes=5 is unused with method=none" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learner.rollout=8", "learner.rollout was renamed to learner.n_steps"),
        ("learner=former", "learner.minibatch was renamed to learner.batch_size"),
        ("tasks=former", "learner.clip was renamed to learner.clip_range"),
        ("source.learner.hidden=[8]", "source.learner.hidden was renamed to source.learner.net_arch"),
        ("tune=true tuning.method.step_size=[0.1]", "was renamed to tuning.method.learning_rate"),
        ("eval.sequential=true", "protocol=sequential"),
    ],
)
@pytest.mark.parametrize("flag", ["--cfg job", "-m"])
def test_command_names_replacement_of_former_key(arguments, message, flag, run_command):
    files = {
        "learner/former.yaml": "defaults: [ppo]\nminibatch: 8",
        "tasks/former.yaml": "defaults: [carts]\nsuggests: {learner: {clip: 0.1}}",
    }
    assert message in run_command(f"env=cartpole {arguments} {flag}", files)


@pytest.mark.parametrize("flag", ["--cfg job", "-m"])
def test_prior_ignores_method_file_settings_but_rejects_overrides(flag, run_command, tmp_path):
    hs.Prior(hs.Chain(start=0).get_spaces().actions, method="macros").save(tmp_path / "saved")
    files = {"method/custom.yaml": "defaults: [macros]\ndelta: 3"}
    assert "macros saved" in str(run_command(f"env=chain prior=saved method=custom {flag}", files))
    assert "Leave method out" in run_command(f"env=chain prior=saved method=custom method.delta=2 {flag}")
    assert "Leave method out" in run_command(f"env=chain prior=saved method=macros_lzw {flag}")


def test_sweep_key_needs_only_one_job(run_command):
    configs = run_command("-m env=chain method=none,macros source.episodes=5,6")
    assert [config.arm for config in configs] == [
        "none",
        "macros source.episodes=5",
        "macros source.episodes=6",
    ]


def test_sweep_tuning_space_needs_only_one_job(run_command):
    configs = run_command("-m env=chain method=none,macros tune=true tuning.method.delta=[1,7]")
    assert [config.tuning.method.get("delta") for config in configs] == [None, [1, 7]]


def test_sweep_composes_numbers_once_and_equals_single_runs(run_command):
    load_config = ConfigComposer._load_config
    with mock.patch.object(ConfigComposer, "_load_config", autospec=True, side_effect=load_config) as spy:
        configs = run_command("-m env=chain method=macros method.delta=1,2.5 seed=3,4")
    assert spy.call_count == 1
    assert [config.to_record() for config in configs] == [
        resolve_config(
            {"env": "chain", "method": {"name": "macros", "delta": delta}, "seed": seed}
        ).to_record()
        for delta in (1, 2.5)
        for seed in (3, 4)
    ]


def test_sweep_interpolation_reads_swept_number(run_command):
    files = {"method/scaled.yaml": "defaults: [macros]\ndelta: ${oc.decode:'${seed}0'}\n"}
    configs = run_command("-m env=chain method=scaled seed=1,2", files)
    assert [config.method.delta for config in configs] == [10, 20]


def test_sweep_rejects_invalid_later_seed(run_command):
    assert "seed=-1 is not valid" in run_command("-m env=chain seed=0,-1")
