"""What a user's method can reach, and the errors for an incomplete method, component or learner."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import torch
from factory_tasks import Corridor
from masked_tasks import create_masked_task

import headstart as hs
from headstart.execution.runner import Runner
from headstart.learners.random_agent import RandomLearner
from headstart.methods.options.objective import DemonstrationBatch, decode_option
from headstart.priors.skills.option_networks import compute_feature_scaling

SETTINGS = {
    "env": {"id": Corridor, "kwargs": {"is_discrete": True, "size": 6}},
    "tasks": {"source": {"reset_options.goal": {"each": [2, 3]}}},
    "budget": "smoke",
    "jobs": 1,
    "source": {"steps": 300},
    "eval": {"steps": 100},
}
observed = []


class Probe(hs.Method):
    """Appends what it can reach to `observed`."""

    name: str = "probe"

    def extract(self, source, rng):
        observed.append((source.tasks, source.experience(50, RandomLearner()), source.episodes()))
        return hs.Prior(source.actions)


class Stepper(hs.Method):
    name: str = "stepper"

    def extract(self, source, rng):
        env = source.tasks[1].env.make()
        _, info = env.reset()
        distances = [info["distance"], env.step(1)[4]["distance"], env.step(1)[4]["distance"]]
        return hs.Prior(
            source.actions, details={"distances": distances, "seed": env.unwrapped.np_random_seed}
        )


class DistanceReward:
    def __init__(self, module):
        self.module = module

    def on_episode_start(self, step):
        self.distance = step.info["distance"]

    def transform_reward(self, step):
        progress = self.distance - step.info["distance"]
        self.distance = step.info["distance"]
        observed.append((progress, step.next_state - step.state, self.module[0].weight.item()))
        return step.reward + progress


def build_module():
    return torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.BatchNorm1d(1))


class DistanceBonus(hs.RewardTransform):
    kind: ClassVar[str] = "test_distance_bonus"
    weights: hs.StateDict

    def build(self, spaces, gamma):
        return DistanceReward(hs.restore_module(build_module(), self.weights))


class Bonus(hs.Method):
    name: str = "bonus"

    def extract(self, source, rng):
        module = build_module()
        torch.nn.init.constant_(module[0].weight, 0.25)
        return hs.Prior(source.actions, components=[DistanceBonus(weights=module)])


@pytest.fixture(autouse=True)
def clear_observed():
    observed.clear()


def test_method_sees_task_parameters_and_info_in_experience():
    hs.compare(method=Probe, baseline=False, **SETTINGS)
    ((tasks, experience, episodes),) = observed
    assert [task.params for task in tasks] == [{"reset_options.goal": 2}, {"reset_options.goal": 3}]
    for goal, transitions in zip((2, 3), experience, strict=True):
        assert transitions.info.keys() == {"distance", "state.xy", "success"}
        assert transitions.info["distance"].tolist() == (goal - transitions.next_state).tolist()
        assert transitions.info["state.xy"][:, 0].tolist() == transitions.next_state.tolist()
        assert np.isnan(transitions.info["success"]).tolist() == (~transitions.terminated).tolist()
    assert episodes[0].info["distance"].tolist() == [1, 0]


def test_method_opens_seeded_environment_whose_steps_are_counted():
    first_run, second_run = (hs.compare(method=Stepper, arm="arm", **SETTINGS) for _ in range(2))
    assert first_run.prior.details["distances"] == [3, 2, 1]
    assert first_run.prior.details == second_run.prior.details
    assert first_run.summary["arms"]["arm"]["source_steps"] == 2


@pytest.mark.parametrize("learner", ["q_learning", "ppo", {"name": "ppo", "n_envs": 2}])
def test_reward_transform_sees_info_and_restores_its_module(learner):
    run = hs.compare(method=Bonus, learner=learner, baseline=False, **SETTINGS)
    progress, displacement, weights = zip(*observed, strict=True)
    assert progress == displacement
    assert (len(progress), set(weights)) == (200, {0.25})
    stored_weights = run.prior.reward_transform.weights
    assert hs.restore_module(build_module(), stored_weights)[0].weight.item() == 0.25
    with pytest.raises(hs.InputError, match="do not fit the module"):
        hs.restore_module(torch.nn.Linear(2, 2), stored_weights)


def test_option_likelihood_is_over_recorded_legal_actions():
    task = create_masked_task()
    hs.compare(env=task, method=Probe, budget="smoke", baseline=False, jobs=1)
    episodes = observed[0][2][:1]
    assert episodes[0].action_mask.tolist() == [[state % 2 == 0, state % 2 == 1, True] for state in range(4)]
    spaces = task.get_spaces()
    batch = DemonstrationBatch.from_episodes(episodes, spaces.actions, compute_feature_scaling(spaces))
    log_probabilities = decode_option(torch.zeros(len(batch.inputs), 4), batch).log_mu
    assert log_probabilities.tolist() == pytest.approx([np.log(0.5)] * 4)


class NoExtract(hs.Method):
    name: str = "invalid"


class MisspelledExtract(NoExtract):
    def extract_prior(self, source, rng):
        return hs.Prior(source.actions)


class MisspelledCheck(Probe):
    def chek(self, source):
        raise hs.InputError("never called")


class MisspelledFlag(Probe):
    use_source: ClassVar = False


class MissingParameter(Probe):
    def extract(self, source):
        return hs.Prior(source.actions)


class NoReturn(Probe):
    def extract(self, source, rng):
        hs.Prior(source.actions, parameters=source.solutions[0])


class BareProvides(Probe):
    provides: ClassVar = hs.MacroSet


class NoBuild(hs.RewardTransform):
    kind: ClassVar[str] = "test_no_build"


class UndeclaredComponent(Probe):
    def extract(self, source, rng):
        return hs.Prior(source.actions, parameters=source.solutions[0], components=[NoBuild()])


class NoKind(hs.RewardTransform):
    def build(self, spaces, gamma):
        return DistanceReward(None)


class ModuleField(hs.Component):
    role: ClassVar[str] = "encoder"
    kind: ClassVar[str] = "test_module_field"
    module: torch.nn.Module


class MisspelledReward:
    def transform(self, step):
        return 0.0


class WrongRewardFunction(hs.RewardTransform):
    kind: ClassVar[str] = "test_wrong_reward_function"

    def build(self, spaces, gamma) -> MisspelledReward:
        return MisspelledReward()


def create_provider(component_class):
    class Provider(Probe):
        provides: ClassVar = (component_class,)

    return Provider


@dataclass
class AgentWithoutChoose:
    epsilon: float = 0.0

    def learn(self, step, repertoire, rng):
        pass


class AgentWithoutParameters(AgentWithoutChoose):
    def choose(self, step, repertoire, rng):
        return 0


class AgentWithWrongSignature(AgentWithoutChoose):
    def choose(self, step):
        return 0

    def parameters(self):
        return {}


def create_learner(build_agent):
    class Custom(hs.Learner):
        name: str = "custom"

        def check(self, spaces):
            pass

        def build(self, spaces, repertoire, prior, rng):
            return build_agent()

    return Custom


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"method": NoExtract}, "NoExtract has no extract(self, source, rng). Define it."),
        ({"method": MisspelledExtract}, "Rename extract_prior to extract."),
        ({"method": MisspelledCheck}, "chek is never used. If it is the hook check, rename it."),
        ({"method": MisspelledFlag}, "If it is the hook uses_source"),
        ({"method": MissingParameter}, "Define it as extract(self, source, rng)."),
        ({"method": NoReturn}, "NoReturn.extract returns None."),
        ({"method": BareProvides}, "provides should be a tuple"),
        ({"method": UndeclaredComponent}, "NoBuild has no build(self, spaces, gamma)."),
        ({"method": create_provider(NoKind)}, "NoKind has no kind."),
        ({"method": create_provider(ModuleField)}, "Annotate a torch module as headstart.StateDict"),
        ({"method": create_provider(WrongRewardFunction)}, "Rename transform to transform_reward."),
        ({"learner": create_learner(AgentWithoutChoose)}, "has no choose(self, step, repertoire, rng)."),
        ({"learner": create_learner(AgentWithoutParameters)}, "has no parameters(self)."),
        ({"learner": create_learner(AgentWithWrongSignature)}, "choose(self, step) has the wrong parameters"),
        ({"learner": create_learner(lambda: None)}, "Custom.build returned None."),
    ],
)
def test_incomplete_extension_is_rejected_before_training(config, message, monkeypatch):
    monkeypatch.setattr(Runner, "__enter__", lambda _: pytest.fail("training started"))
    with pytest.raises(hs.InputError) as error:
        hs.compare(**SETTINGS, **config)
    assert message in str(error.value)


def test_helper_method_with_similar_name_is_accepted():
    class WithHelper(Stepper):
        def checks(self):
            return {"passed": 1}

        def extract(self, source, rng):
            return (self.checks() and hs.Prior(source.actions, details=self.checks())) or None

    assert hs.compare(method=WithHelper, **SETTINGS).prior.details == {"passed": 1}


def test_component_with_tensor_value_is_rejected_by_field():
    class Tensors(hs.Component):
        role: ClassVar[str] = "tensors"
        kind: ClassVar[str] = "test_tensors"
        values: dict

    class TensorMethod(Probe):
        def extract(self, source, rng):
            return hs.Prior(source.actions, components=[Tensors(values={"weight": torch.ones(1)})])

    with pytest.raises(hs.InputError, match=r"Tensors\.values cannot be stored"):
        hs.compare(method=TensorMethod, baseline=False, **SETTINGS)
