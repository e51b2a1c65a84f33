"""Check that a change leaves learning curves exactly as they were.

    python scripts/pin_curves.py record FILE [WORD ...]    before the change
    python scripts/pin_curves.py check FILE [WORD ...]     after it

Words select runs by name. Networks compute in float32, so compare only on one machine.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import headstart

COLUMNS = ["split", "task", "repeat", "episode", "return", "steps", "decisions"]
# Each is env, learner and method. Together they cover every learner and every kind of prior.
RUNS = [
    "gridworld q_learning macros",
    "gridworld q_learning macros_search",
    "chain q_learning ez_greedy",
    "four_rooms q_learning options",
    "four_rooms q_learning eigenoptions",
    "four_rooms q_learning option_critic",
    "cartpole dqn macros_bpe",
    "cartpole dqn options",
    "cartpole ppo maml",
    "cartpole ppo pooled",
    "cartpole reinforce advisor",
    "cartpole option_critic none",
    "cartpole_continuous dpg macros_huffman",
    "hopper ppo random_macros",
    "driving a3c macros_bpe",
]


def hash_curves(run_name: str) -> str:
    env, learner, method = run_name.split()
    workers = {"workers": 1} if learner == "a3c" else {}
    run = headstart.compare(
        env=env, learner={"name": learner, **workers}, method=method, budget="smoke", jobs=1
    )
    return hashlib.sha256(json.dumps(run.curves.select(COLUMNS).to_pydict()).encode()).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["record", "check"])
    parser.add_argument("file", type=Path)
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    expected = json.loads(arguments.file.read_bytes()) if arguments.file.exists() else {}
    changed_count = 0
    for run_name in RUNS:
        if arguments.words and not any(word in run_name for word in arguments.words):
            continue
        digest = hash_curves(run_name)
        if arguments.action == "record":
            expected[run_name] = digest
            arguments.file.write_text(json.dumps(expected, indent=1))
        is_equal = digest == expected[run_name]
        changed_count += not is_equal
        print(f"{run_name}: {'equal' if is_equal else 'CHANGED'}", flush=True)
    sys.exit(changed_count > 0)


if __name__ == "__main__":
    main()
