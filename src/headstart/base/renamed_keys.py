"""The config keys that format 2 renamed. Stored runs are migrated by this table, and errors quote it."""

from collections.abc import Container

_NETWORK = {"step_size": "learning_rate", "hidden": "net_arch", "activation": "activation_fn"}
_NEURAL_LEARNER = _NETWORK | {"initialisation": "weight_init", "max_gradient_norm": "max_grad_norm"}
_OFF_POLICY = _NEURAL_LEARNER | {
    "replay": "buffer_size",
    "batch": "batch_size",
    "warmup": "learning_starts",
    "train_every": "train_freq",
    "updates": "gradient_steps",
    "target_every": "target_update_interval",
    "target_rate": "tau",
    "huber": "huber_delta",
    "first_epsilon": "initial_epsilon",
}
_ON_POLICY = _NEURAL_LEARNER | {
    "rollout": "n_steps",
    "entropy_bonus": "ent_coef",
    "value_pace": "critic_learning_rate_scale",  # or vf_coef, with share_features_extractor
    "joint": "share_features_extractor",
    "spread": "initial_std",
}
_OPTION_CRITIC = {
    "step_size": "learning_rate",
    "hidden": "net_arch",
    "rollout": "n_steps",
    "entropy_bonus": "ent_coef",
    "margin": "termination_regularizer",
    "critic_rate": "critic_learning_rate",
    "policy_rate": "policy_learning_rate",
    "stop_rate": "termination_learning_rate",
    "least_probability": "min_initial_probability",
}
_EPSILON_SCHEDULE = {"first_epsilon": "initial_epsilon", "least_epsilon": "min_epsilon"}
_OPTIONS = {
    "hidden": "net_arch",
    "rise": "termination_increment",
    "least_stop": "min_termination_probability",
}
_LEARNED_OPTIONS = _OPTIONS | {
    "step_size": "learning_rate",
    "most": "max_options",
    "most_steps": "max_demonstration_steps",
}

RENAMED_KEYS: dict[str, dict[str, dict[str, str]]] = {
    "learner": {
        "a3c": _ON_POLICY,
        "dpg": _OFF_POLICY
        | {
            "value_pace": "critic_learning_rate_scale",
            "noise": "action_noise_std",
            "noise_memory": "action_noise_correlation",
            "restraint": "preactivation_l2_coef",
        },
        "dqn": _OFF_POLICY,
        "option_critic": _OPTION_CRITIC,
        "ppo": _ON_POLICY | {"epochs": "n_epochs", "minibatch": "batch_size", "clip": "clip_range"},
        "reinforce": _ON_POLICY,
    },
    "method": {
        "advisor": _NETWORK
        | _EPSILON_SCHEDULE
        | {
            "entropy_bonus": "ent_coef",
            "spread": "initial_std",
            "sees_state": "observe_state",
            "sees_episode": "observe_episode_index",
            "sees_motion": "state_delta_window",
        },
        "auto": {"caution": "z_threshold"},
        "eigenoptions": {"least_stop": "min_termination_probability"},
        "macros_huffman": {"most": "max_macros"},
        "macros_lzw": {"most_bits": "max_codeword_bits"},
        "macros_search": {"most": "max_macros", "caution": "z_threshold"},
        "maml": {"step_size": "learning_rate", "inner_step_size": "inner_learning_rate"},
        "option_critic": _OPTION_CRITIC,
        "options": _LEARNED_OPTIONS,
        "options_mdl": _LEARNED_OPTIONS | {"journeys": "n_shortest_paths"},
        "pooled": _EPSILON_SCHEDULE | {"pace": "learning_rate_scale"},
        "random_options": _OPTIONS,
        "uniform": _EPSILON_SCHEDULE,
    },
}
"""By group and name: the key in format 1 -> the current key."""

_RL_ZOO_KEYS = {
    "exploration_initial_eps": "initial_epsilon",
    "exploration_final_eps": "epsilon",
    "normalize": "scaling",
}


def describe_rename(prefix: str, key: str, known_keys: Container[str]) -> str | None:
    """Say what replaced `key`, if it is a former name of one of `known_keys` in the section `prefix`."""
    if prefix + key == "eval.sequential":
        return "eval.sequential was replaced: write protocol=sequential, or protocol=transfer for false."
    if key == "value_pace" and "vf_coef" in known_keys:
        return (
            f"{prefix}{key} was renamed to {prefix}critic_learning_rate_scale or, with "
            f"share_features_extractor=true, to {prefix}vf_coef, which takes half its value."
        )
    if key in _RL_ZOO_KEYS and _RL_ZOO_KEYS[key] in known_keys:
        return f"RL Zoo's {key} is {prefix}{_RL_ZOO_KEYS[key]} here."
    for group in RENAMED_KEYS.values():
        for renames in group.values():
            if key in renames and renames[key] in known_keys:
                return f"{prefix}{key} was renamed to {prefix}{renames[key]}."
    return None
