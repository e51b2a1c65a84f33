import numpy as np

import headstart as hs
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime, run_loop
from headstart.learners.random_agent import RandomLearner
from headstart.methods.options.shortest_paths import sample_shortest_paths


def test_sampled_paths_are_shortest_despite_slip():
    env = sample_task_env(hs.FourRooms(size=9, slip=0.1, goal=(1, 1), max_steps=10**6), 0)
    prior = hs.Prior(env.get_spaces().actions)
    rng = np.random.default_rng(0)
    lifetime = Lifetime.create(env, RandomLearner(), prior, 10**4, rng, recorder_capacity=50_000)
    run_loop(lifetime, 50_000, 10**4)
    paths = sample_shortest_paths(lifetime.recorder.flush_transitions(), 30, np.random.default_rng(0))
    assert len({(path.state[0], path.next_state[-1]) for path in paths}) > 20
    layout = env.get_grid_layout()
    for path in paths:
        assert layout.next_states[path.state, path.action].tolist() == path.next_state.tolist()
        assert len(path) == layout.compute_distances(path.state[0])[path.next_state[-1]]
