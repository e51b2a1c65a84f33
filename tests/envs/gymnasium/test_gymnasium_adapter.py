"""Episodes, seeding, rendering and closing of a Gymnasium environment."""

import gc
import signal

import pytest
from gymnasium import spaces
from gymnasium_tasks import SMOKE_SETTINGS, ConstantRewardEnv, create_task, parse_task, run_lifetime

import headstart
from headstart import InputError
from headstart.envs.gymnasium import adapter
from headstart.envs.task_env import TaskEnv


class TimerEnv(ConstantRewardEnv):
    def __init__(self, duration):
        self.duration = duration

    def step(self, action):
        self.time += 1
        return 0, 1.0, False, self.time == self.duration, {}


def test_environment_time_limit_ends_episode():
    assert run_lifetime(create_task(TimerEnv, kwargs={"duration": 1700})).returns.tolist() == [1700, 1700]


def test_endless_episode_raises_error(monkeypatch):
    monkeypatch.setattr(adapter, "MAX_UNLIMITED_EPISODE_STEPS", 50)
    task = create_task(TimerEnv, kwargs={"duration": -1})
    with pytest.raises(InputError, match=r"not ended after 50 steps.*env\.max_steps"):
        run_lifetime(task)
    assert run_lifetime(task.replace({"max_steps": 70})).returns.tolist() == [70, 70]


def test_truncation_bootstraps_value():
    lifetime = run_lifetime(parse_task("FaultyEnv-v0", kwargs={"fault": "truncates"}), 400, gamma=0.9)
    assert lifetime.steps.max() == 1
    assert lifetime.agent.values[0].max() == pytest.approx(10, abs=0.01)


def test_lifetime_generator_determines_episodes():
    lake = parse_task("FrozenLake-v1")
    first, second, other = (run_lifetime(lake, 30, seed).steps.tolist() for seed in (0, 0, 1))
    assert first == second != other
    assert lake.create_dynamics().is_resumable
    assert not parse_task("FaultyEnv-v0", kwargs={"fault": "memory"}).create_dynamics().is_resumable


def test_level_fixes_initial_state_but_not_transitions():
    task_env = TaskEnv(parse_task("Taxi-v4", level=3, kwargs={"is_rainy": True}))
    episodes = [
        (task_env.reset(seed=seed)[0], *(task_env.step(i % 2)[0] for i in range(12))) for seed in range(5)
    ]
    assert len({episode[0] for episode in episodes}) == 1 < len(set(episodes))
    assert task_env.task.get_model().start[episodes[0][0]] == 1


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "CartPole-v1", "MiniGrid-Empty-5x5-v0"])
def test_rendered_frame_changes_with_state(env_id):
    task_env = TaskEnv(parse_task(env_id), "rgb_array")
    task_env.reset(seed=0)
    initial_frame = task_env.render()
    for _ in range(3):
        task_env.step(1)
    assert initial_frame.shape[2] == 3 and (initial_frame != task_env.render()).any()


def test_signal_handler_exit_propagates():
    def raise_exit(number, frame):
        raise SystemExit(143)

    class SignalingEnv(ConstantRewardEnv):
        def get_reward(self, action):
            signal.raise_signal(signal.SIGTERM)

    previous_handler = signal.signal(signal.SIGTERM, raise_exit)
    try:
        with pytest.raises(SystemExit):
            create_task(SignalingEnv).get_spaces()
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


@pytest.fixture
def close_counting_class():
    class CloseCountingEnv(ConstantRewardEnv):
        close_counts = []  # noqa: RUF012

        def __init__(self, max_step_count=10**9):
            self.index = len(self.close_counts)
            self.remaining_steps = max_step_count
            self.gain = 1.0
            self.close_counts.append(0)

        def get_reward(self, action):
            self.remaining_steps -= 1
            return action if self.remaining_steps > 0 else None

        def close(self):
            self.close_counts[self.index] += 1

    gc.disable()
    yield CloseCountingEnv
    gc.enable()
    assert set(CloseCountingEnv.close_counts) == {1}


def test_environments_are_closed_once_after_run(close_counting_class):
    task = create_task(close_counting_class, attributes={"gain": 2.0})
    with headstart.compare(env=task, method="macros_bpe", **SMOKE_SETTINGS).make_env() as env:
        env.close()


@pytest.mark.parametrize(
    "settings",
    [{"kwargs": {"max_step_count": 3}}, {"attributes": {"missing": 1}}, {"wrappers": ["ClipReward"]}],
)
def test_environments_are_closed_once_after_error(close_counting_class, settings):
    with pytest.raises(InputError):
        create_task(close_counting_class, **settings).get_spaces()


def test_clear_task_caches_rereads_files(tmp_path):
    class FileBackedEnv(ConstantRewardEnv):
        def __init__(self):
            self.observation_space = spaces.Discrete(int((tmp_path / "size").read_text()))

    task = create_task(FileBackedEnv)
    for size in (2, 3):
        (tmp_path / "size").write_text(str(size))
        adapter.clear_task_caches()
        assert task.get_spaces().states == size
