"""Selecting the best source-free control on validation tasks."""

from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree
from headstart.config.experiment import ExperimentConfig
from headstart.config.naming import CONTROL_NAME
from headstart.execution.hogwild import check_workers
from headstart.methods.extraction import check_method
from headstart.methods.source import Source
from headstart.protocols.transfer import ArmConfig, TransferProtocol
from headstart.protocols.tuning import sample_candidates


def list_control_trials(config: ExperimentConfig) -> list[tuple[Tree, ArmConfig]]:
    """Return the pairs of settings and arm to try. Each candidate has as many as any other arm."""
    trials = []
    for candidate in config.controls or ():
        learner = (
            candidate.learner.reset_prior_settings() if candidate.method.is_baseline else candidate.learner
        )
        names = {"learner.name": learner.name, "method.name": candidate.method.name}
        arm = ArmConfig(CONTROL_NAME, candidate.method, learner)
        candidate_config = config.model_copy(update={"tuning": candidate.tuning})
        trials += [
            (names | overrides, trial) for overrides, trial in sample_candidates(arm, candidate_config)
        ]
    return trials


def check_controls(protocol: TransferProtocol) -> None:
    """Raise `InputError` if a candidate cannot run on the tasks."""
    config = protocol.experiment
    if config.controls and CONTROL_NAME in (config.arm, config.baseline_arm):
        raise InputError(
            f"With control=true, {CONTROL_NAME} is the control's name. Choose another for the arm."
        )
    for candidate in config.controls or ():
        arm = ArmConfig(CONTROL_NAME, candidate.method, candidate.learner)
        try:
            candidate.learner.check(protocol.tasks["validation"][0].env.get_spaces())
            check_workers("learner", candidate.learner, config.env)
            check_method(candidate.method, Source(protocol.create_context(arm)))
        except InputError as error:
            raise InputError(
                f"The control {candidate.label} cannot run. {error} Or set controls=[...]."
            ) from None


def describe_controls(config: ExperimentConfig) -> Tree:
    """Return the settings of the control's arm, which are the same whichever candidate a seed selects."""
    candidates = config.controls or ()
    return {
        "method": {
            "name": CONTROL_NAME,
            "candidates": sorted(candidate.label for candidate in candidates),
            "settings": hash_tree(sorted(hash_tree(candidate.to_record()) for candidate in candidates)),
        },
        "tuning": {"trials": config.tuning.trials, "tasks": config.tasks.n_validation},
    }
