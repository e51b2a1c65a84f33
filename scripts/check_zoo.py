"""Check that PPO, DQN and SAC reach RL Zoo's benchmark scores with RL Zoo's hyperparameters.

    python scripts/check_zoo.py [--only ROW ...] [--seeds 0 1 2 3 4] [--out DIR] [--no-sb3]

A seed's score is the mean return of the final deterministic policy over 100 episodes. A row passes if the
mean over the seeds is at most 15% below RL Zoo's score, which comes from a single run. If it is lower,
Stable-Baselines3 is trained on the same seeds, and its mean replaces RL Zoo's score if it is the lower one.

Each score is cached under `--out`, by its settings and its code, so the same command resumes. The exit status
is 1 if a row fails.
"""

import argparse
import json
import sys
import time
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import headstart as hs
from headstart.base.budget import UNLIMITED
from headstart.base.dependencies.code import hash_code
from headstart.base.hashing import hash_tree
from headstart.base.seeding import make_rng
from headstart.base.serialization import write_json
from headstart.execution.lifetime import Lifetime
from headstart.networks.threads import limit_threads

TOLERANCE = 0.15
TEST_EPISODE_COUNT = 100


@dataclass(frozen=True)
class Row:
    """An entry of RL Zoo's benchmark.md, with its settings from hyperparams/ALGORITHM.yml."""

    algorithm: str
    env_id: str
    step_count: int
    zoo_score: float
    hyperparameters: dict[str, Any]
    wrappers: list[str] = field(default_factory=list)


# ruff: noqa: C408
_DQN_SHARED = dict(
    learning_rate=6.3e-4, batch_size=128, buffer_size=50_000, learning_starts=0, target_update_interval=250,
    train_freq=4, gradient_steps=-1, exploration_fraction=0.12, exploration_final_eps=0.1,
    net_arch=[256, 256],
)  # fmt: skip
ROWS = {  # the cheapest first
    "ppo_cartpole": Row("PPO", "CartPole-v1", 100_000, 500, dict(
        n_envs=8, n_steps=32, batch_size=256, gae_lambda=0.8, gamma=0.98, n_epochs=20,
        learning_rate="lin_0.001", clip_range="lin_0.2",
    )),
    "dqn_cartpole": Row("DQN", "CartPole-v1", 50_000, 500, dict(
        learning_rate=2.3e-3, batch_size=64, buffer_size=100_000, learning_starts=1000,
        target_update_interval=10, train_freq=256, gradient_steps=128, exploration_fraction=0.16,
        exploration_final_eps=0.04, net_arch=[256, 256],
    )),
    "ppo_mountain_car": Row("PPO", "MountainCar-v0", 1_000_000, -110.4, dict(
        normalize=True, n_envs=16, n_steps=16, gae_lambda=0.98, n_epochs=4,
    )),
    "ppo_acrobot": Row("PPO", "Acrobot-v1", 1_000_000, -73.5, dict(
        normalize=True, n_envs=16, n_steps=256, gae_lambda=0.94, n_epochs=4,
    )),
    "ppo_doorkey": Row("PPO", "minigrid:MiniGrid-DoorKey-5x5-v0", 100_000, 0.964, dict(
        normalize=True, n_envs=8, n_steps=128, learning_rate=2.5e-4,
    ), ["minigrid.wrappers:FlatObsWrapper"]),
    "dqn_mountain_car": Row("DQN", "MountainCar-v0", 120_000, -100.8, dict(
        learning_rate=4e-3, batch_size=128, buffer_size=10_000, learning_starts=1000, gamma=0.98,
        target_update_interval=600, train_freq=16, gradient_steps=8, exploration_fraction=0.2,
        exploration_final_eps=0.07, net_arch=[256, 256],
    )),
    "ppo_lunar_lander": Row("PPO", "LunarLander-v3", 1_000_000, 242, dict(
        n_envs=16, n_steps=1024, gae_lambda=0.98, gamma=0.999, n_epochs=4, ent_coef=0.01,
    )),
    "dqn_acrobot": Row("DQN", "Acrobot-v1", 100_000, -76.6, _DQN_SHARED),
    "dqn_lunar_lander": Row("DQN", "LunarLander-v3", 100_000, 154, _DQN_SHARED),
    "sac_pendulum": Row("SAC", "Pendulum-v1", 20_000, -157, dict(learning_rate=1e-3)),
}  # fmt: skip

# Stable-Baselines3's defaults, where Headstart's differ and a row does not set them.
SB3_DEFAULTS = {
    "PPO": {"learning_rate": 3e-4, "n_epochs": 10, "batch_size": 64, "scaling": "none", "reward_scale": 1},
    "DQN": {"activation_fn": "relu", "weight_init": "uniform", "scaling": "none", "huber_delta": 1},
    "SAC": {"scaling": "none"},
}


def build_learner(row: Row) -> hs.Learner:
    """Return the compiled learner for `row`. One environment collects the rollouts of all `n_envs`."""
    settings = SB3_DEFAULTS[row.algorithm] | row.hyperparameters
    if "n_envs" in settings:
        settings["n_steps"] *= settings.pop("n_envs")
    if "exploration_final_eps" in settings:
        settings["epsilon"] = settings.pop("exploration_final_eps")
    if settings.pop("normalize", False):
        settings |= {"scaling": "running", "reward_scale": None}
    return getattr(hs, row.algorithm)(**settings)


def train_headstart(row: Row, seed: int) -> float:
    """Return the score of Headstart's learner."""
    env = hs.Gymnasium(id=row.env_id, wrappers=row.wrappers)
    learner = build_learner(row)
    actions = env.get_spaces().actions
    budget = hs.Budget(steps=row.step_count)
    training = Lifetime.create(env, learner, hs.Prior(actions), budget, make_rng(seed, "training"))
    training.run_steps(row.step_count, UNLIMITED)
    prior = hs.Prior(actions, parameters=training.agent.parameters())
    test = Lifetime.create(env, learner, prior, TEST_EPISODE_COUNT, make_rng(seed, "test"), learning=False)
    test.run_steps(TEST_EPISODE_COUNT * env.max_steps, UNLIMITED)
    return float(test.returns.mean())


def train_sb3(row: Row, seed: int) -> float:
    """Return the score of Stable-Baselines3, which runs on its own vector environment as in RL Zoo."""
    import stable_baselines3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    env = hs.Gymnasium(id=row.env_id, wrappers=row.wrappers)
    kwargs = dict(row.hyperparameters)
    vector_env = make_vec_env(lambda: make_limited_env(env), kwargs.pop("n_envs", 1), seed)
    if kwargs.pop("normalize", False):
        vector_env = VecNormalize(vector_env, gamma=kwargs.get("gamma", 0.99))
    if "net_arch" in kwargs:
        kwargs["policy_kwargs"] = {"net_arch": kwargs.pop("net_arch")}
    for key, value in row.hyperparameters.items():
        if isinstance(value, str):
            kwargs[key] = stable_baselines3.common.utils.LinearSchedule(
                float(value.removeprefix("lin_")), 0, 1
            )
    with limit_threads():
        model = getattr(stable_baselines3, row.algorithm)("MlpPolicy", vector_env, seed=seed, **kwargs)
        model.learn(row.step_count)
        vector_env.training = False  # freezes VecNormalize
        return float(evaluate_policy(model, vector_env, TEST_EPISODE_COUNT)[0])


def make_limited_env(env: hs.Gymnasium) -> Any:
    """Return `env` as a Gymnasium environment that truncates its episodes.

    Observations are float32, since Stable-Baselines3 stores normalized ones with the space's dtype.
    """
    float_env = gymnasium.wrappers.DtypeObservation(env.make(), np.float32)
    return gymnasium.wrappers.TimeLimit(float_env, env.max_steps)


def load_or_train(output_directory: Path, row_name: str, library: str, seed: int) -> float:
    """Return the cached score of one seed, after computing it if it is missing."""
    row = ROWS[row_name]
    if library == "headstart":
        identity = [build_learner(row).get_identity(), hash_code(Lifetime.__module__)]
    else:
        identity = [version("stable-baselines3")]
    path = output_directory / row_name / f"{library}-{seed}-{hash_tree([asdict(row), identity])}.json"
    if not path.exists():
        start_time = time.process_time()
        score = train_headstart(row, seed) if library == "headstart" else train_sb3(row, seed)
        seconds = time.process_time() - start_time
        write_json(path, {"score": score, "cpu_seconds": seconds})
        print(f"{row_name}, {library}, seed {seed}: {score:.4g} in {seconds:.0f} CPU s", file=sys.stderr)
    return json.loads(path.read_text())["score"]


def is_within_tolerance(score: float, reference: float) -> bool:
    return score >= reference - TOLERANCE * abs(reference)


def format_scores(scores: list[float]) -> str:
    """Return the mean of `scores`, followed by their range."""
    return f"{np.mean(scores):.4g} ({min(scores):.4g} to {max(scores):.4g})" if scores else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--out", type=Path, default=Path("outputs/check_zoo"))
    parser.add_argument("--no-sb3", action="store_true", help="fail a row without training Stable-Baselines3")
    arguments = parser.parse_args()

    print("| row | steps | RL Zoo | Headstart | Stable-Baselines3 | result |")
    print("|---|---|---|---|---|---|")
    failure_count = 0
    for name in arguments.only:
        row = ROWS[name]
        scores = [load_or_train(arguments.out, name, "headstart", seed) for seed in arguments.seeds]
        reference = row.zoo_score
        sb3_scores = []
        if not is_within_tolerance(np.mean(scores), reference) and not arguments.no_sb3:
            sb3_scores = [load_or_train(arguments.out, name, "sb3", seed) for seed in arguments.seeds]
            reference = min(reference, np.mean(sb3_scores))
        has_passed = is_within_tolerance(np.mean(scores), reference)
        failure_count += not has_passed
        cells = [name, f"{row.step_count:,}", f"{row.zoo_score:g}", *map(format_scores, (scores, sb3_scores))]
        print(f"| {' | '.join(cells)} | {'pass' if has_passed else 'FAIL'} |", flush=True)
    return int(failure_count > 0)


if __name__ == "__main__":
    with limit_threads():
        sys.exit(main())
