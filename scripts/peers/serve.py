"""The benchmark server, which runs in the peers' environment.

Each input line is the JSON list [factory name, settings]. Each output line is the JSON list [steps per CPU
second, the return of the trained policy or null].
"""

import functools
import json
import os
import pkgutil
import sys
import time


@functools.cache
def build_trainer(request: str):
    """Return a function that trains and returns its step count, after one warm-up call that compiles it."""
    factory_name, settings = json.loads(request)
    train_agents = pkgutil.resolve_name(factory_name)(**settings)
    train_agents()
    return train_agents


responses = os.fdopen(os.dup(sys.stdout.fileno()), "w")
os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # RLtools prints its progress from C++
for request in sys.stdin:
    train_agents = build_trainer(request)
    start_time = time.process_time()
    step_count = train_agents()
    rate = step_count / (time.process_time() - start_time)
    final_return = train_agents.evaluate_policy() if hasattr(train_agents, "evaluate_policy") else None
    print(json.dumps([rate, final_return]), file=responses, flush=True)
