"""Check every code path that runs on a GPU, and measure PPO's speed on Breakout.

    python scripts/check_cuda.py                    # everything, in at most 6 minutes
    python scripts/check_cuda.py ppo_gru benchmark  # only these
    python scripts/check_cuda.py --device cpu       # a dry run without a GPU

Each learner's check trains one short lifetime with CUDA graphs, eagerly, on the CPU, and resumed from a
checkpoint, and compares their returns, losses and parameter updates. On a GPU each check has its own process,
because a CUDA error breaks all later calls. The exit status is 1 if any check failed.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

import headstart as hs
from headstart.base.budget import Budget
from headstart.base.serialization import read_tree, write_tree
from headstart.envs.tasks import Task
from headstart.execution.cache import Checkpoint, ResultCache
from headstart.execution.runner import Runner
from headstart.execution.vectorized.backend import open_vector_lifetime
from headstart.methods.context import SourceContext, SourceTraining
from headstart.networks.threads import limit_threads
from headstart.priors.skills.options import TabularOptions

CHECKS_SECONDS = 180
TOTAL_SECONDS = 350
STEP_COUNT = 400
BENCHMARK = "benchmark"

# With this epsilon Adam's update is proportional to the gradient, so equal updates mean equal gradients.
# approximator=torch is the same MLP, but keeps a run on the CPU from using the compiled kernels.
NETWORK = {
    "approximator": "torch",
    "n_envs": 4,
    "net_arch": (16,),
    "learning_rate": 0.03,
    "adam_epsilon": 1.0,
}
PPO = NETWORK | {"n_steps": 8, "batch_size": 12, "n_epochs": 2, "ent_coef": 0.01}
REPLAY = NETWORK | {"buffer_size": 150, "batch_size": 16, "learning_starts": 20, "train_freq": 8}
DQN = REPLAY | {"epsilon_steps": 100, "target_update_interval": 50}
CNN = {"approximator": "conv", "channels": (4, 8), "net_arch": (16,)}
RECURRENT = {"recurrent_size": 8, "sequence_length": 4}
SCHEDULES = {"learning_rate_schedule": "linear", "clip_range_schedule": "linear"}


class Distillation(hs.LossTerm):
    """The squared distance from a teacher's outputs, with a weight that decays over the lifetime."""

    supports_cuda_graphs: ClassVar[bool] = True
    teacher: hs.StateDict
    output_name: str

    def build(self, context: hs.LossContext) -> Callable[[hs.Minibatch, hs.PolicyOutputs], torch.Tensor]:
        teacher = context.load_policy(self.teacher)

        def compute_loss(minibatch: hs.Minibatch, outputs: hs.PolicyOutputs) -> torch.Tensor:
            errors = getattr(outputs, self.output_name) - getattr(teacher(minibatch), self.output_name)
            return (1 - minibatch.progress) * errors.square().mean()

        return compute_loss


def build_module(shape: tuple[int, ...], output_count: int) -> torch.nn.Module:
    """Return a user's module, with buffers and a frozen layer."""
    frozen_layer = torch.nn.Linear(shape[0], 8).requires_grad_(False)
    return torch.nn.Sequential(frozen_layer, torch.nn.BatchNorm1d(8), torch.nn.Linear(8, output_count))


@dataclass(frozen=True)
class Case:
    """A short lifetime. With a `distilled_output`, its prior gets a `Distillation` term."""

    env: hs.Env
    learner: hs.Learner
    components: list[hs.Component] = field(default_factory=list)
    distilled_output: str = ""


@functools.cache
def build_cases() -> dict[str, Case]:
    cart = hs.CartPole(max_steps=15)
    continuous = hs.ContinuousCartPole(max_steps=15)
    driving = hs.Driving(max_steps=30)
    taxi = hs.Gymnasium(id="Taxi-v4")
    chain = hs.Chain(length=7, start=3, max_steps=15)
    macros = [hs.MacroSet(macros=[(0, 1, 0), (1, 1)])]
    control_macros = [hs.ControlMacroSet(macros=[[(0.5,), (-0.5,)]])]
    rng = np.random.default_rng(0)
    options = TabularOptions(
        features=chain.get_spaces().state_features,
        policies=rng.dirichlet([2, 2], (7, 2)),
        termination_probabilities=rng.uniform(0.1, 0.6, (7, 2)),
    )
    custom_module = {"module": "check_cuda:build_module"}
    return {
        "ppo_images": Case(driving, hs.PPO(**PPO | CNN, share_features_extractor=True, scaling="bounds")),
        "ppo": Case(cart, hs.PPO(**PPO, **SCHEDULES)),
        "ppo_masks": Case(taxi, hs.PPO(**PPO), [*macros, hs.Weighted()]),
        "ppo_continuous": Case(continuous, hs.PPO(**PPO), control_macros),
        "ppo_linear": Case(cart, hs.PPO(**PPO | {"approximator": "linear"})),
        "ppo_module": Case(cart, hs.PPO(**PPO, **custom_module)),
        "ppo_gru": Case(cart, hs.PPO(**PPO, **RECURRENT, recurrent="gru"), macros),
        "ppo_lstm": Case(driving, hs.PPO(**PPO | CNN, **RECURRENT, recurrent="lstm")),
        "ppo_loss_term": Case(cart, hs.PPO(**PPO), distilled_output="logits"),
        "dqn_images": Case(driving, hs.DQN(**DQN | CNN), macros),
        "dqn_masks": Case(taxi, hs.DQN(**DQN, huber_delta=1), macros),
        "dqn_options": Case(chain, hs.DQN(**DQN, reward_scale=0.01), [options]),
        "dqn_loss_term": Case(
            cart, hs.DQN(**DQN, learning_rate_schedule="linear"), distilled_output="q_values"
        ),
        "sac": Case(continuous, hs.SAC(**REPLAY)),
        "sac_skills": Case(continuous, hs.SAC(**REPLAY), control_macros),
        "sac_loss_term": Case(continuous, hs.SAC(**REPLAY), distilled_output="mean"),
    }


def create_job(env: hs.Env, learner: hs.Learner, step_count: int, *components: hs.Component) -> hs.Job:
    prior = hs.Prior(env.get_spaces().actions, components=components)
    task = Task("heldout", 0, {}, env)
    return hs.Job(task, learner, prior, Budget(steps=step_count), ("check",), keep_parameters=True)


def train_agent(job: hs.Job, checkpoint_path: Path | None = None, **settings: Any) -> dict[str, np.ndarray]:
    """Return the returns, losses and parameter updates of `job`, with `settings` for its learner.

    If `checkpoint_path` exists, the lifetime resumes from it. Otherwise it is saved there halfway.
    """
    with open_vector_lifetime(replace(job, learner=job.learner.replace(settings))) as lifetime:
        agent: Any = lifetime.agent
        agent.normalizer.sparse_shape = None  # so that the CPU convolves as the GPU does
        for network in agent.networks.values():
            network.values.add_(
                1e-3
            )  # with biases of 0, rounding decides ReLU's gradient on a blank background
        initial_parameters = agent.parameters()
        if checkpoint_path and checkpoint_path.exists():
            lifetime.load_state_dict(read_tree(checkpoint_path))
        while not lifetime.is_finished:
            lifetime.take_step()
            if checkpoint_path and lifetime.step_count == STEP_COUNT // 2:
                write_tree(checkpoint_path, lifetime.state_dict())
        if agent.uses_graphs:
            for function in (agent.run_inference, agent.run_update):
                assert any(recording.graph for recording in function.recordings.values()), "no graph ran"
        assert all(network.values.device.type == agent.device for network in agent.networks.values())
        result = lifetime.get_result()
        diagnostics = {name: np.array(value) for name, value in agent.get_diagnostics().items()}
    updates = {name: array - initial_parameters[name] for name, array in result["parameters"].items()}
    assert diagnostics, "the agent made no update"
    return {"returns": result["returns"], **diagnostics, **updates}


def compare_results(actual: dict[str, Any], expected: dict[str, Any], tolerance: float, label: str) -> None:
    """Raise `AssertionError` if an array differs by more than `tolerance` times its largest magnitude."""
    assert actual.keys() == expected.keys(), label
    for name, array in expected.items():
        max_error = tolerance * (np.abs(array).max(initial=0) + 1e-3)
        np.testing.assert_allclose(actual[name], array, 0, max_error, False, f"{label}: {name}")


def create_case_job(case: Case) -> hs.Job:
    components = list(case.components)
    if case.distilled_output:
        with open_vector_lifetime(
            replace(create_job(case.env, case.learner, 1), stream=("teacher",))
        ) as teacher:
            components.append(
                Distillation(teacher=teacher.agent.parameters(), output_name=case.distilled_output)
            )
    return create_job(case.env, case.learner, STEP_COUNT, *components)


def check_case(case: Case, device: str, directory: Path) -> None:
    job = create_case_job(case)
    checkpoint_path = directory / "checkpoint"
    eager = train_agent(job, device=device, cuda_graphs=False)
    graphed = train_agent(job, checkpoint_path, device=device)
    assert checkpoint_path.exists()
    compare_results(train_agent(job, checkpoint_path, device=device), graphed, 0, "resumed against whole")
    compare_results(graphed, eager, 0.01, "graph against eager")
    compare_results(eager, train_agent(job, device="cpu"), 0.01, f"{device} against cpu")


def run_job(job: hs.Job, directory: Path) -> Any:
    with Runner(ResultCache(directory), worker_count=1) as runner:
        return runner.run_jobs("check", [job])[0]


def check_learning(device: str, directory: Path) -> None:
    """PPO, with ordinary settings, balances the pole. Random actions last about 22 steps."""
    learner = hs.PPO(n_envs=8, n_steps=32, batch_size=256, n_epochs=10, device=device)
    job = create_job(hs.Gymnasium(id="CartPole-v1"), learner, 16_000)
    result = run_job(job, directory)
    assert result.returns[result.complete][-10:].mean() > 80, result.returns
    greedy_job = replace(
        job, prior=replace(job.prior, parameters=result.parameters), learning=False, length=8
    )
    assert run_job(greedy_job, directory).returns.mean() > 80


def check_loop_learner(
    learner_class: type[hs.Learner], device: str, directory: Path, **settings: Any
) -> None:
    """A learner of the single-environment loop makes the same updates on `device` as on the CPU."""
    settings |= CNN | {"adam_epsilon": 1.0, "learning_rate": 0.03, "scaling": "bounds"}
    job = create_job(hs.Driving(max_steps=30), learner_class(**settings), 100)
    initial = run_job(replace(job, length=Budget(steps=1)), directory).parameters
    actual, expected = (
        run_job(replace(job, learner=learner), directory).parameters
        for learner in (job.learner.replace({"device": device}), job.learner)
    )
    updates = [{name: arrays[name] - initial[name] for name in initial} for arrays in (actual, expected)]
    compare_results(updates[0], updates[1], 0.01, f"{device} against cpu")


def check_workers(device: str, directory: Path) -> None:
    """Two A3C processes train one network."""
    learner = hs.A3C(**CNN, workers=2, device=device)
    result = run_job(replace(create_job(hs.Driving(max_steps=30), learner, 1), length=6), directory)
    assert result.parameters["policy.layers.3"].any(), "the output biases were not trained"


def check_method(method_class: type[hs.Method], device: str, directory: Path, **settings: Any) -> None:
    """A method trains its convolutional networks on `device`, and a vectorized learner uses its prior."""
    env = hs.Driving(max_steps=20)
    learner = hs.PPO(**PPO | CNN, device=device)
    tasks = [Task("source", index, {}, env) for index in range(2)]
    training = SourceTraining(episodes=4, demonstrations=2)
    context = SourceContext(
        tasks, learner, learner, training, 0, Budget(4), hs.Prior(env.get_spaces().actions)
    )
    with Runner(ResultCache(directory), worker_count=1) as runner:
        method = method_class(**settings, channels=(4, 8), device=device)
        source = hs.Source(context, runner)
        source.checkpoint = Checkpoint(runner.cache, "method")
        prior = method.extract(source, np.random.default_rng(0))
    assert any(not component.is_empty for component in prior.components.values()), "the prior is empty"
    result = run_job(create_job(env, learner, STEP_COUNT, *prior.components.values()), directory)
    assert result.steps.sum() == STEP_COUNT


def build_checks() -> dict[str, Callable[[str, Path], None]]:
    checks = {name: functools.partial(check_case, case) for name, case in build_cases().items()}
    return checks | {
        "learning": check_learning,
        "a3c": functools.partial(check_loop_learner, hs.A3C, workers=1),
        "a3c_workers": check_workers,
        "reinforce": functools.partial(check_loop_learner, hs.Reinforce),
        "image_options": functools.partial(
            check_method, hs.LearnedOptions, epochs=5, max_options=2, threshold=0
        ),
        "advisor": functools.partial(check_method, hs.Advisor, approximator="conv", iterations=2, samples=64),
    }


def run_check(name: str, device: str) -> bool:
    """Run one check in this process, print its result, and return whether it passed."""
    start_time = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as directory, limit_threads():
            build_checks()[name](device, Path(directory))
    except Exception:
        print(f"FAILED {name}\n{traceback.format_exc(limit=-8)}", flush=True)
        return False
    print(f"ok {name} ({time.monotonic() - start_time:.1f} s)", flush=True)
    return True


def run_script(name: str, arguments: list[str], deadline: float) -> bool:
    """Run a Python script until `deadline`, print its output, and return whether it succeeded."""
    with tempfile.TemporaryFile("w+") as output:  # unlike a pipe, this does not wait for its children
        try:
            timeout = max(deadline - time.monotonic(), 0)
            command = [sys.executable, "-u", *arguments]
            status: int | str = subprocess.run(
                command, stdout=output, stderr=output, timeout=timeout
            ).returncode
        except subprocess.TimeoutExpired:
            status = "timeout"
        output.seek(0)
        print(
            output.read() + (f"{name} ended with the status {status}\n" if status else ""), end="", flush=True
        )
    return status == 0


def main() -> None:
    start_time = time.monotonic()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    all_names = [*build_checks(), BENCHMARK]
    parser.add_argument("names", nargs="*", metavar="CHECK", help=f"any of {', '.join(all_names)}")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--in-process", action="store_true", help="run the checks in this process")
    arguments = parser.parse_args()
    device = arguments.device
    if unknown_names := set(arguments.names) - set(all_names):
        parser.error(f"there is no check {', '.join(sorted(unknown_names))}")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device. Use --device cpu for a dry run.")
    names = arguments.names or all_names
    check_names = [name for name in names if name != BENCHMARK]
    if arguments.in_process:
        torch.backends.cudnn.allow_tf32 = False  # TF32 keeps 10 bits, too few for a comparison with the CPU
        sys.exit(sum(not run_check(name, device) for name in check_names) > 0)

    if device == "cpu":
        passed = {name: run_check(name, device) for name in check_names}
    else:
        print(f"torch {torch.__version__} on {torch.cuda.get_device_name()}", flush=True)
        with ThreadPoolExecutor(max((os.cpu_count() or 1) * 3 // 4, 1)) as pool:
            deadline = start_time + CHECKS_SECONDS
            results = pool.map(
                lambda name: run_script(name, [__file__, "--in-process", name], deadline), check_names
            )
            passed = dict(zip(check_names, results, strict=True))
    if BENCHMARK in names:
        benchmark_arguments = [str(Path(__file__).with_name("benchmark_pixels.py")), "--device", device]
        passed[BENCHMARK] = run_script(BENCHMARK, benchmark_arguments, start_time + TOTAL_SECONDS)
    failed_names = [name for name, has_passed in passed.items() if not has_passed]
    print(f"{len(passed) - len(failed_names)} of {len(passed)} checks passed.", *failed_names)
    sys.exit(bool(failed_names))


if __name__ == "__main__":
    main()
