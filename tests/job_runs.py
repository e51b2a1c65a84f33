"""Running and interrupting a job that saves checkpoints."""

import pytest

from headstart.execution import backends, cache


def run_job(job, directory, key="uninterrupted", on_progress=lambda *_: None):
    return backends.run_job(job, cache.Checkpoint(cache.ResultCache(directory), key), on_progress)


def interrupt_job(job, directory, monkeypatch, episode_count):
    """Interrupt `job` after `episode_count` episodes, and return the checkpoint named "interrupted"."""
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 0)
    reported_returns = []

    def raise_interrupt(returns, *_):
        reported_returns.extend(returns)
        if len(reported_returns) >= episode_count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_job(job, directory, "interrupted", raise_interrupt)
    checkpoint = cache.Checkpoint(cache.ResultCache(directory), "interrupted").load()
    assert checkpoint
    return checkpoint
