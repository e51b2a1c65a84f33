"""A Stable-Baselines3 algorithm as an `ExternalModel`."""

import inspect
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from headstart.base.budget import UNLIMITED
from headstart.base.errors import InputError
from headstart.envs.gymnasium.error_context import wrap_errors
from headstart.integrations.sb3.buffers import build_corrections
from headstart.learners.external.env import LifetimeEnv
from headstart.networks.threads import limit_torch_threads
from headstart.priors.prior import Parameters

_STATISTICS_FIELDS = ("mean", "var", "count")  # of a RunningMeanStd
_TRAINING_PREFIX = "train/"


class Sb3Model:
    """An algorithm's instance on a `LifetimeEnv`. Its schedules follow the lifetime's budget."""

    def __init__(
        self,
        algorithm_class: Any,
        policy: Any,
        env: LifetimeEnv,
        kwargs: dict[str, Any],
        normalize: bool,
        action_noise_std: float,
    ) -> None:
        limit_torch_threads()
        if kwargs["device"] == "cuda" and not torch.cuda.is_available():
            raise InputError("device=cuda, but torch finds no CUDA device. Use device=cpu.")
        if action_noise_std:
            mean = np.zeros(env.action_space.shape or ())
            kwargs = kwargs | {"action_noise": NormalActionNoise(mean, mean + action_noise_std)}
        has_images = is_image_space(env.observation_space)
        vector_env = DummyVecEnv([lambda: env])
        self._normalizer = None
        if normalize:  # a policy scales pixels itself
            self._normalizer = VecNormalize(vector_env, norm_obs=not has_images, gamma=kwargs.get("gamma", 1))
        policy = policy or ("CnnPolicy" if has_images else "MlpPolicy")
        self.algorithm = algorithm_class(policy, self._normalizer or vector_env, **kwargs)
        self.algorithm.set_logger(Logger(None, []))  # the default one creates a temporary directory
        # The library would measure progress in decisions, which skills make fewer than the budget's steps.
        self.algorithm._update_current_progress_remaining = self._update_progress
        self._env = env
        self._uses_masks = "action_masks" in inspect.signature(self.algorithm.predict).parameters
        self._policy_state = None  # of a recurrent policy, in `predict`

    def _update_progress(self, *_: int) -> None:
        self.algorithm._current_progress_remaining = 1 - self._env.progress

    def learn(self) -> None:
        callbacks = build_corrections(self.algorithm, self._env.skill_count > 0)
        with wrap_errors(f"Training {type(self.algorithm).__name__}", "Check learner.kwargs."):
            self.algorithm.learn(UNLIMITED, callbacks, log_interval=UNLIMITED)  # logging clears the losses

    def reset_policy_state(self) -> None:
        self._policy_state = None

    def predict(self, observation: np.ndarray, action_mask: np.ndarray) -> Any:
        inputs = self._normalizer.normalize_obs(observation) if self._normalizer else observation
        mask_kwargs = {"action_masks": action_mask} if self._uses_masks else {}
        action, self._policy_state = self.algorithm.predict(
            inputs, self._policy_state, deterministic=True, **mask_kwargs
        )
        return action

    def get_diagnostics(self) -> dict[str, float]:
        return {
            name.removeprefix(_TRAINING_PREFIX): float(value)
            for name, value in self.algorithm.logger.name_to_value.items()
            if name.startswith(_TRAINING_PREFIX)
        }

    def parameters(self) -> Parameters:
        parameters = {name: tensor.numpy(force=True).copy() for name, tensor in self._get_tensors().items()}
        for prefix, statistics in self._get_statistics().items():
            parameters |= {
                f"{prefix}.{name}": np.array(getattr(statistics, name)) for name in _STATISTICS_FIELDS
            }
        return parameters

    def load_parameters(self, parameters: Parameters) -> None:
        """Load a result of `parameters`, and make the loaded policy act from the first step."""
        self._check_parameters(parameters)
        with torch.no_grad():
            for name, tensor in self._get_tensors().items():
                tensor.copy_(torch.tensor(parameters[name]).reshape(tensor.shape))
        for prefix, statistics in self._get_statistics().items():
            for name in _STATISTICS_FIELDS:
                setattr(statistics, name, parameters[f"{prefix}.{name}"].copy()[()])
        algorithm = self.algorithm
        if isinstance(algorithm, OffPolicyAlgorithm):  # it would act at random before learning_starts
            sample_action = algorithm._sample_action
            algorithm._sample_action = lambda _, *arguments: sample_action(0, *arguments)  # type: ignore
        if hasattr(algorithm, "exploration_schedule"):
            final_epsilon = algorithm.exploration_final_eps
            algorithm.exploration_schedule = lambda _: final_epsilon

    def _check_parameters(self, parameters: Parameters) -> None:
        """Raise `InputError` unless `parameters` has the names and the shapes of this model's."""
        expected_shapes = {name: array.shape for name, array in self.parameters().items()}
        shapes = {name: array.shape for name, array in parameters.items()}
        for name in sorted(shapes | expected_shapes):
            if shapes.get(name) != expected_shapes.get(name):
                raise InputError(
                    f"The prior's initial parameters do not fit: {name} is {shapes.get(name, 'absent')} "
                    f"there and {expected_shapes.get(name, 'absent')} in the learner. Use the environment, "
                    "the learner's settings and the skills that the prior was trained with."
                )

    def _get_tensors(self) -> dict[str, torch.Tensor]:
        """Return the tensors of the policy, with its critics and target networks, and SAC's coefficient."""
        tensors = {f"policy.{name}": tensor for name, tensor in self.algorithm.policy.state_dict().items()}
        if (log_ent_coef := getattr(self.algorithm, "log_ent_coef", None)) is not None:
            tensors["log_ent_coef"] = log_ent_coef
        return tensors

    def _get_statistics(self) -> dict[str, Any]:
        """Return the running statistics of VecNormalize, by attribute name."""
        attributes = vars(self._normalizer) if self._normalizer else {}
        return {name: attributes[name] for name in ("obs_rms", "ret_rms") if name in attributes}
