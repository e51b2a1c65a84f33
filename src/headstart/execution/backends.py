"""The dispatch of a job to the backend that its learner names.

A backend is a function of `(job, checkpoint, on_progress)` that returns the tree for
`LifetimeResult.from_tree`. It resumes from `checkpoint`, and saves to it whenever `checkpoint.is_due`.
"""

import pkgutil
from typing import Any

from headstart.execution.cache import Checkpoint
from headstart.execution.jobs import Job, ProgressCallback

# Each is imported when a job first needs it, since torch takes seconds to import.
BACKENDS = {
    "loop": "headstart.execution.loop_backend:run_job",
    "hogwild": "headstart.execution.hogwild:run_job",
    "vectorized": "headstart.execution.vectorized.backend:run_job",
}


def run_job(job: Job, checkpoint: Checkpoint, on_progress: ProgressCallback) -> dict[str, Any]:
    """Run `job` on its backend, in this thread, and return the tree of its result."""
    return pkgutil.resolve_name(BACKENDS[job.backend])(job, checkpoint, on_progress)
