"""The rewards and the termination of the Atari games."""

import pytest
from env_rollouts import run_pixel_episode

import headstart as hs


@pytest.mark.parametrize("game", [hs.Breakout(), hs.Amidar()], ids=lambda game: game.name)
def test_episode_has_three_lives_and_demonstration_has_one(game):
    """The policy never fires, so Breakout must serve automatically."""
    for task, expected_lives in ((game, 3), (game.to_demonstration_env(), 1)):
        ram_task = task.replace({"observation": "ram"})
        _, rewards = run_pixel_episode(ram_task, lambda env, timestep: timestep // 40 % 2)
        assert (rewards < -5).sum() == expected_lives
        assert rewards[-1] < -5
        assert set(rewards) <= {-10, -9, 0, 1, 2}


def test_breakout_rewards_ball_tracking_policy():
    def track_ball(env, timestep):
        ram = env.dynamics.ale.getRAM().astype(int)
        ball_offset = ram[99] - ram[72] - 4
        return 2 if abs(ball_offset) < 5 else int(ball_offset < 0)

    task = hs.Breakout(observation="ram", frames_per_step=1, max_steps=2000)
    _, rewards = run_pixel_episode(task, track_ball)
    assert (rewards == 1).sum() >= 5
