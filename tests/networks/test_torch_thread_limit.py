"""The limit on torch's threads, which applies during a run only."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import headstart as hs
from headstart.networks.config import NetworkConfig
from headstart.networks.threads import limit_threads, limit_torch_threads


def get_parallel_info_after(*statements):
    script = "\n".join([*statements, "import torch; print(torch.__config__.parallel_info())"])
    env = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_DISABLE_JIT": "1"}
    return subprocess.check_output([sys.executable, "-c", script], env=env, text=True)


@pytest.mark.parametrize("setup_code", ["", "import torch; torch.set_num_threads(3)"])
def test_compare_restores_torch_thread_count(setup_code):
    run_code = "import headstart; headstart.compare(env='four_rooms', method='options', budget='smoke')"
    assert get_parallel_info_after(setup_code, run_code) == get_parallel_info_after(setup_code)


def test_limit_torch_threads_applies_only_inside_limit_threads():
    torch.set_num_threads(2)
    limit_torch_threads()
    thread_count_outside = torch.get_num_threads()
    with limit_threads():
        torch.set_num_threads(2)  # as if torch were first imported now
        spaces = hs.CartPole().get_spaces()
        NetworkConfig(approximator="torch").build_network(spaces, 2, np.random.default_rng(0))
        thread_count_inside = torch.get_num_threads()
    torch.set_num_threads(1)
    assert (thread_count_outside, thread_count_inside) == (2, 1)
