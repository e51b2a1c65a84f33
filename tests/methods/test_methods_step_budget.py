"""The methods that run their own lifetimes, under a step budget."""

import dataclasses
import re

import numpy as np
import pytest

import headstart as hs
from headstart.execution.cache import Checkpoint, ResultCache
from headstart.execution.jobs import Job
from headstart.execution.runner import Runner
from headstart.methods.context import SourceContext, SourceTraining
from headstart.methods.extraction import extract
from headstart.methods.source import Source
from headstart.protocols.sequential import run_jobs_in_sequence

STEP_COUNT = 700
TASK_COUNT = 2


@pytest.fixture
def source(tmp_path):
    tasks = hs.Tasks(n_source=TASK_COUNT, n_heldout=1).sample_tasks(hs.FourRooms(size=9, max_steps=60), 0)[
        "source"
    ]
    learner = hs.QLearning()
    base_prior = hs.Prior(tasks[0].env.get_spaces().actions)
    training = SourceTraining(steps=STEP_COUNT)
    context = SourceContext(tasks, learner, learner, training, 0, training.budget, base_prior)
    with Runner(ResultCache(tmp_path), worker_count=1) as runner:
        yield Source(context, runner, runner.cache)


def count_steps(source, stage):
    return sum(cost.step_count for cost in source.ledger.costs.values() if cost.stage == stage)


@pytest.mark.parametrize(
    "settings", [{}, {"baseline": False}, {"credit": "lifetime"}, {"algorithm": "ppo", "credit": "lifetime"}]
)
def test_advisor_spends_step_budget_in_each_lifetime(source, settings):
    prior = extract(hs.Advisor(iterations=3, **settings), source)
    assert count_steps(source, "advisor") == 3 * TASK_COUNT * STEP_COUNT
    shorter_prior = extract(hs.Advisor(iterations=2, **settings), source)
    assert not np.array_equal(prior.explorer.weights, shorter_prior.explorer.weights)
    assert prior.details["training"]["curve_steps"][-1] == STEP_COUNT


def test_advisor_updates_in_sequence_and_marks_incomplete_episodes(source):
    jobs = [
        Job(task, source.learner, source.base_prior, source.eval_budget, (task.index,))
        for task in source.tasks
    ]
    updater = hs.Advisor().start_updates(source, np.random.default_rng(0))
    logs = run_jobs_in_sequence(
        updater, jobs, "evaluate", source.runner, Checkpoint(source.cache, "sequence")
    )
    assert [log["steps"].sum() for log in logs] == [STEP_COUNT] * TASK_COUNT
    assert all(log["complete"][:-1].all() for log in logs)
    assert not all(log["complete"][-1] for log in logs)


def test_advisor_rejects_budget_in_which_no_episode_ends(source):
    tasks = [
        dataclasses.replace(task, env=task.env.replace({"max_steps": 10**6})) for task in source.context.tasks
    ]
    child = source.create_child(tasks=tasks, training=SourceTraining(steps=1))
    with pytest.raises(hs.InputError, match=re.escape("source.steps=1")):
        extract(hs.Advisor(iterations=1), child)


def test_pooled_spends_step_budget_on_each_task(source):
    extract(hs.Pooled(use="start"), source)
    assert count_steps(source, "pooled") == TASK_COUNT * STEP_COUNT


def test_option_critic_spends_step_budget_on_each_task(source):
    extract(hs.AdaptedOptions(), source)
    assert count_steps(source, "source") == TASK_COUNT * STEP_COUNT


def test_search_runs_complete_lifetimes_within_step_budget(source):
    extract(hs.SearchedMacros(steps=500 * STEP_COUNT), source)
    assert 0 < count_steps(source, "search") <= 500 * STEP_COUNT
    assert count_steps(source, "search") % STEP_COUNT == 0
