from job_runs import run_job

import headstart as hs
from headstart.envs.tasks import Task, sample_task_env
from headstart.execution.jobs import Job


def test_job_stops_at_max_steps(tmp_path):
    env = sample_task_env(hs.FourRooms(), 0)
    prior = hs.Prior(env.get_spaces().actions)
    job = Job(Task("source", 0, {}, env), hs.QLearning(), prior, 99, (0,), max_steps=777)
    assert run_job(job, tmp_path)["steps"].sum() == 777
