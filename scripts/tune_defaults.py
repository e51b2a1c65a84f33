"""Rank hyperparameters on validation tasks, with the search of `tune=true` but over several seeds.

    python scripts/tune_defaults.py env.name=chain method.name=none --trials 100
    python scripts/tune_defaults.py env.name=four_rooms method.name=options

For `none` it searches the learner's space. For any other method it searches the method's space and the
learner's keys that apply only with a prior, so the learner's other values remain those tuned for `none`.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from omegaconf import OmegaConf

from headstart.base.errors import DivergenceError
from headstart.base.nested_dict import Tree, format_override, merge
from headstart.config.resolve import build_resolution
from headstart.execution.cache import ResultCache
from headstart.execution.runner import Runner
from headstart.protocols.plan import Plan
from headstart.protocols.tuning import sample_candidates

SEED_OFFSET = 100  # keeps these seeds disjoint from those of reported results


def build_plan(overrides: Tree, trial_count: int, seed: int) -> Plan:
    """Return the plan of a validation run with `overrides`, and with the search space described above."""
    search_overrides = {"seed": seed, "eval": {"split": "validation"}, "tuning": {"trials": trial_count}}
    config = build_resolution(merge(overrides, search_overrides)).config
    if not config.method.is_baseline:
        prior_keys = config.learner.prior_settings
        learner_space = {key: values for key, values in config.tuning.learner.items() if key in prior_keys}
        config = config.model_copy(update={"tuning": config.tuning.replace({"learner": learner_space})})
    return Plan(config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("overrides", nargs="+", metavar="KEY=VALUE")
    parser.add_argument("--trials", type=int, default=24)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    overrides = OmegaConf.to_container(OmegaConf.from_dotlist(arguments.overrides))
    plans = [build_plan(overrides, arguments.trials, SEED_OFFSET + index) for index in range(arguments.seeds)]
    scores = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as cache_directory,
        Runner(ResultCache(Path(cache_directory)), overrides.get("jobs")) as runner,
    ):
        for changes, arm in sample_candidates(plans[0].arms[-1], plans[0].experiment):
            label = " ".join(format_override(key, value) for key, value in changes.items()) or "defaults"
            for plan in plans:
                try:
                    curves, _ = plan.protocol.evaluate_arm(arm, "validation", "tune", runner, runner.cache)
                    scores[label].append(curves.returns.mean())
                except DivergenceError:
                    scores[label].append(-np.inf)
    ranking = sorted(scores, key=lambda label: -np.mean(scores[label]))
    print("\n".join(f"{np.mean(scores[label]):10.1f}  {label}" for label in ranking))


if __name__ == "__main__":
    main()
