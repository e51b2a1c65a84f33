"""RLtools' PPO and SAC on its own C++ pendulum, which `environment.h` selects.

RLtools compiles each configuration with g++ on first use, and caches it in the temporary directory.
"""

import os
import statistics
import sysconfig
from pathlib import Path

import gymnasium
import rltools
import scipy_openblas32

ENVIRONMENT = {"path": str(Path(__file__).parent), "action_dim": 1, "observation_dim": 3}
MAX_TORQUE = 2.0


class PendulumTrainer:
    """Trains a new agent in each call, with the next seed. `blas` is MKL or OpenBLAS."""

    def __init__(self, algorithm, blas, step_count, episode_count, parameters):
        os.environ["RL_TOOLS_COMPILER"] = " ".join(["g++", *_list_compiler_flags(blas)])
        self.module = getattr(rltools, algorithm)(
            ENVIRONMENT, interface_name=blas, enable_evaluation=False, enable_blas=blas == "MKL", **parameters
        )
        self.step_count = step_count
        self.episode_count = episode_count
        self.seed = 0

    def __call__(self):
        self.seed += 1
        self.state = self.module.State(self.seed)
        while not self.state.step():
            pass
        return self.step_count

    def evaluate_policy(self):
        """Return the mean return of the latest agent's greedy policy, on Gymnasium's pendulum."""
        env = gymnasium.make("Pendulum-v1")
        return statistics.fmean(self._run_episode(env, seed) for seed in range(self.episode_count))

    def _run_episode(self, env, seed):
        observation, _ = env.reset(seed=seed)
        episode_return = 0.0
        truncated = False
        while not truncated:
            observation, reward, _, truncated, _ = env.step(MAX_TORQUE * self.state.action(observation))
            episode_return += reward
        return episode_return


def _list_compiler_flags(blas):
    """Return the linker's search path and, since RLtools finds only MKL by itself, the flags for OpenBLAS."""
    flags = [f"-Wl,-rpath,{sysconfig.get_config_var('LIBDIR')}"]
    if blas == "OpenBLAS":
        directory = scipy_openblas32.get_lib_dir()
        flags += [
            "-DRL_TOOLS_BACKEND_ENABLE_OPENBLAS",
            "-DRL_TOOLS_DISABLE_UNALIGNED_MEMORY_ALLOCATIONS",
            "-Dcblas_sgemm=scipy_cblas_sgemm",
            f"-Wl,--no-as-needed,-rpath,{directory}",
            f"-L{directory}",
            f"-l{scipy_openblas32.get_library()}",
        ]
    return flags
