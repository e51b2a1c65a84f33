"""The scored reward and the learning reward under `env.wrappers`."""

import gymnasium
import pytest
from gymnasium_tasks import ConstantRewardEnv, create_task, run_lifetime, sample_task_pair

from headstart import InputError


class HalveReward(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward / 2


class ScaleReward(gymnasium.Wrapper):
    def __init__(self, env, scale):
        super().__init__(env)
        self.scale = scale

    def step(self, action):
        observation, reward, *remainder = self.env.step(action)
        return observation, reward * self.scale, *remainder


class NormalizeByTotal(gymnasium.RewardWrapper):
    total = 1

    def reward(self, reward):
        self.total += reward
        return reward / self.total


HALVE_WRAPPER = f"{__name__}:HalveReward"


CLIP_WRAPPER = {"name": "ClipReward", "kwargs": {"max_reward": 1}}


def build_scale_wrapper(scale, **settings):
    return {"name": f"{__name__}:ScaleReward", "kwargs": {"scale": scale}, **settings}


@pytest.mark.parametrize(
    ("wrappers", "scored_reward", "learning_reward"),
    [
        ([CLIP_WRAPPER], 4, 1),
        ([HALVE_WRAPPER], 2, 2),
        ([{"name": HALVE_WRAPPER, "scored": False}], 4, 2),
        ([HALVE_WRAPPER, CLIP_WRAPPER], 2, 1),
        ([build_scale_wrapper(-1)], -4, -4),
        ([build_scale_wrapper(3, scored=False)], 4, 12),
        (["RecordEpisodeStatistics", build_scale_wrapper(3)], 4, 12),
    ],
)
def test_reward_wrappers_separate_score_from_training(wrappers, scored_reward, learning_reward):
    task = sample_task_pair(create_task(ConstantRewardEnv, wrappers=wrappers))[0].env
    lifetime = run_lifetime(task, gamma=0, step_size=1, epsilon=1, episode_count=8)
    assert set(lifetime.returns) == {5 * scored_reward}
    assert set(lifetime.agent.values[0]) == {learning_reward}


def test_normalized_reward_is_never_scored():
    registered = create_task(lambda: gymnasium.wrappers.NormalizeReward(ConstantRewardEnv()))
    for task in (registered, create_task(ConstantRewardEnv, wrappers=["NormalizeReward"])):
        assert run_lifetime(task).returns.tolist() == [20, 20]
        assert not task.create_dynamics().is_resumable
    with pytest.raises(InputError, match="do not score NormalizeReward"):
        create_task(ConstantRewardEnv, wrappers=[{"name": "NormalizeReward", "scored": True}]).make()


def test_undeclared_normalizer_is_rejected():
    with pytest.raises(InputError, match=r"varying factor, such as 4 to 0\.8.*scored: false"):
        sample_task_pair(create_task(ConstantRewardEnv, wrappers=[f"{__name__}:NormalizeByTotal"]))
