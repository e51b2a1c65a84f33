import functools
import threading

import gymnasium
import numpy as np
import pytest
from factory_tasks import CartPole, Corridor, make_corridor

import headstart as hs
from headstart.config.resolve import resolve_config
from headstart.envs.tasks import Task

SMOKE_SETTINGS = {"budget": "smoke", "jobs": 1, "eval": {"steps": 60}, "source": {"steps": 60}}
GLOBAL_SIZE = 3


def get_identity(factory):
    return Task("source", 0, {}, hs.Gymnasium(id=factory)).identity


def count_steps_to_goal(env):
    env.reset(seed=0)
    return next(count for count in range(1, 99) if env.step(1)[2])


@pytest.mark.parametrize(
    ("factory", "expected_id"),
    [
        (Corridor, "factory_tasks::Corridor"),
        (CartPole, "factory_tasks::CartPole"),
        (make_corridor, "factory_tasks::make_corridor"),
        (functools.partial(Corridor, is_discrete=False), "factory_tasks::Corridor"),
        (lambda size: Corridor(size), "::Corridor"),
    ],
)
def test_compare_passes_task_parameters_to_factory(factory, expected_id):
    tasks = {
        "source": {"kwargs.size": {"each": [2, 3]}},
        "heldout": {"far": {"kwargs.size": {"each": [5, 7]}}},
    }
    run = hs.compare(env=factory, tasks=tasks, **SMOKE_SETTINGS)
    assert run.config["env"]["id"].endswith(expected_id)
    assert run.config["method"]["name"] == "fine_tune"
    assert [count_steps_to_goal(run.make_env("heldout", index)) for index in (0, 1)] == [5, 7]


def test_factory_gives_same_curves_in_workers_and_in_this_process():
    settings = SMOKE_SETTINGS | {"method": "none", "jobs": 2}
    factories = (functools.partial(Corridor, size=3), lambda: Corridor(3))
    imported_run, local_run = (hs.compare(env=factory, **settings) for factory in factories)
    assert imported_run.config["env"]["kwargs"] == {"size": 3}
    assert imported_run.curves["steps"] == local_run.curves["steps"]


def test_factory_is_accepted_as_id():
    for config in (
        {"env": {"id": Corridor, "kwargs": {"size": 2}}},
        {"env.id": Corridor, "env.kwargs.size": 2},
    ):
        assert resolve_config(config).env == hs.Gymnasium(id="factory_tasks::Corridor", kwargs={"size": 2})


def test_factory_identity_depends_on_captured_values_and_code(monkeypatch):
    def capture_size(size):
        return lambda: Corridor(int(np.sum(size)))

    assert get_identity(capture_size(3)) == get_identity(capture_size(3))
    factories = [
        *map(capture_size, (3, 4, np.array([1, 2]), np.array([2, 2]))),
        lambda: Corridor(3),
        lambda: Corridor(4),
        functools.partial(Corridor, 3),
        functools.partial(Corridor, 4),
        lambda: Corridor(GLOBAL_SIZE),
    ]
    identities = list(map(get_identity, factories))
    monkeypatch.setitem(globals(), "GLOBAL_SIZE", 4)
    assert len({*identities, get_identity(factories[-1])}) == len(factories) + 1


def test_factory_with_opaque_state_is_never_reused():
    lock = threading.Lock()

    def make_env():
        with lock:
            return Corridor()

    assert get_identity(make_env) != get_identity(make_env)


def test_lambda_is_named_after_its_environment():
    assert hs.Gymnasium(id=lambda: gymnasium.make("CartPole-v1")).id.endswith("::CartPole-v1")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Corridor(), "is one instance"),
        (lambda: 3, "returned 3, which is not a gymnasium.Env"),
        (make_corridor, "missing 1 required positional argument: 'size'"),
        ({"name": "gymnasium", "id": "factory_tasks:Corridor"}, "write env.id=factory_tasks::Corridor"),
        ({"name": "gymnasium", "id": "factory_tasks::missing"}, "has no attribute 'missing'"),
        ({"name": "gymnasium", "id": "__main__.0123::Corridor"}, "another process defined"),
    ],
)
def test_invalid_factory_is_rejected(env, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env=env, **SMOKE_SETTINGS)


def test_reset_options_reach_every_reset_and_vary_by_task():
    env = hs.Gymnasium(id=Corridor, reset_options={"goal": 2}, attributes={"size": 9})
    instance = env.make()
    assert [count_steps_to_goal(instance) for _ in range(2)] == [2, 2]
    tasks = {"vary": {"reset_options.goal": {"integers": [1, 9]}}}
    run = hs.compare(env=Corridor, tasks=tasks, **SMOKE_SETTINGS)
    for task in run.tasks:
        task_env = run.make_env(task["split"], task["task"])
        assert count_steps_to_goal(task_env) == task["params"]["reset_options.goal"]
