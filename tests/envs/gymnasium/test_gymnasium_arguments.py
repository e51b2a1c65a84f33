"""The container types of `env.kwargs`, and the files that they name."""

import json

import numpy as np
from gymnasium_tasks import (
    ConfigurableEnv,
    create_task,
)

from headstart import Gymnasium, Tasks


def test_arguments_take_types_of_defaults_and_annotations():
    kwargs = {"goal": [1, 2], "walls": [[3, 4]], "path": [5], "size": [6, 7], "extra": [8, 9]}
    for section in ("kwargs", "attributes"):
        task = create_task(ConfigurableEnv, **{section: kwargs})
        for env in (task.make(), task.make()):
            assert repr([env.goal, env.walls, env.path, env.size]) == "[(1, 2), ((3, 4),), [5, 0], (6, 7)]"
            assert env.extra in {(8, 9)} and env.extra == [8, 9] and env.extra != (9, 8)


def test_tuples_survive_config_round_trip():
    value = {"cells": [(1, 2)], "pair": ([3], (4,))}
    task = create_task(ConfigurableEnv, kwargs={"extra": value})
    assert repr(Gymnasium.parse(json.loads(json.dumps(task.to_record()))).make().extra) == repr(value)
    tasks = Tasks.parse({"vary": {"kwargs.extra": {"choice": [(1, 2), (3, 4)]}}})
    restored = Tasks.parse(json.loads(json.dumps(tasks.to_record())))
    params = json.loads(
        json.dumps({"kwargs.extra": restored.vary["kwargs.extra"].sample_value(0, np.random.default_rng(0))})
    )
    assert repr(task.with_params(params).make().extra) in ("(1, 2)", "(3, 4)")


def test_inputs_cover_nested_files_and_directories(tmp_path):
    level = tmp_path / "assets" / "levels" / "one.txt"
    level.parent.mkdir(parents=True)
    for path in (level, level.parents[1]):
        task = create_task(ConfigurableEnv, kwargs={"extra": {"paths": [str(path)]}})
        level.write_text("a")
        initial_inputs = task.describe_inputs()
        assert task.describe_inputs() == initial_inputs
        level.write_text("b")
        assert task.describe_inputs() != initial_inputs
