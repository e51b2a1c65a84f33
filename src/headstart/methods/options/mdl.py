"""Option learning by minimum description length, which needs no weights between terms of an objective."""

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from headstart.base.settings import PositiveFloat, PositiveInt, Probability
from headstart.buffers.recorder import Transitions
from headstart.methods.options.config import count_primitive_outputs
from headstart.methods.options.diagnosis import compute_baseline_log_likelihood
from headstart.methods.options.method import DemonstrationOptionMethod
from headstart.methods.options.shortest_paths import collect_shortest_paths
from headstart.methods.source import Source
from headstart.networks.config import Width
from headstart.priors.prior import Prior
from headstart.priors.skills.option_networks import compute_feature_scaling
from headstart.priors.skills.options import OptionCount
from headstart.spaces import Spaces


class DescribedOptions(DemonstrationOptionMethod):
    """The options, and their number, that minimize the description length of the demonstrations."""

    name: str = "options_mdl"
    net_arch: tuple[Width, ...] = (8,)
    """The width of each hidden layer of an option's network."""
    termination_increment: Probability = 0.0
    """The amount added to an option's termination probability for each step that it has run."""
    stops_when_stuck: bool = True
    """Whether an option terminates as soon as one of its steps leaves the state unchanged."""
    min_termination_probability: Probability = 0.005
    """The lower bound of an option's termination probability on new tasks.

    An option that runs until the end of the demonstrations might otherwise never terminate.
    """
    max_options: OptionCount = 8
    """The initial number of options, which are then pruned one at a time."""
    n_shortest_paths: Annotated[int, Field(ge=0, le=10_000)] = 24
    """The number of shortest paths between random states that are added to the demonstrations.

    It applies with discrete states and actions, and without demos=.
    """
    epochs: Annotated[PositiveInt, Field(le=10**6)] = 300
    """The number of gradient steps before pruning. A quarter as many follow each removal of an option."""
    learning_rate: PositiveFloat = 0.05
    """The learning rate of Adam."""

    supports_images: ClassVar[bool] = False

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        """Return the keys that have no effect on such a task, each with the condition that disables it."""
        inactive = super().find_inactive_settings(spaces)
        if not (spaces.states and spaces.actions.discrete):
            inactive["n_shortest_paths"] = "unless states and actions are discrete"
        return inactive

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        """Return the options with the minimum description length, or an empty prior if that is shorter."""
        from headstart.methods.options.description import VariationalOptions, prune_options
        from headstart.methods.options.objective import DemonstrationBatch

        spaces = source.tasks[0].env.get_spaces()
        actions = source.actions
        episodes = self._collect_episodes(source, spaces, rng)
        scaling = compute_feature_scaling(spaces, np.vstack([episode.features for episode in episodes]))
        batch = DemonstrationBatch.from_episodes(episodes, actions, scaling)
        initial_options = VariationalOptions.from_weights(
            self.get_layer_sizes(spaces),
            np.array(self.sample_initial_weights(spaces, self.max_options, rng)),
            count_primitive_outputs(actions),
        )
        results = prune_options(initial_options, batch, self.epochs, self.learning_rate, rng)
        baseline_length = -compute_baseline_log_likelihood(episodes, actions) * batch.step_count
        lengths = [baseline_length, *(result.description_length for result in results)]
        details = {"bits": [length / math.log(2) for length in lengths]}
        option_count = int(np.argmin(lengths))
        if option_count == 0:
            source.notes.append("No option shortens the demonstrations' description, so the prior is empty.")
            return Prior(actions, details=details)
        skills = self.build_skills(list(results[option_count - 1].weights), spaces, scaling)
        return Prior(actions, skills, details=details)

    def _collect_episodes(
        self, source: Source, spaces: Spaces, rng: np.random.Generator
    ) -> list[Transitions]:
        """Return the distinct demonstrations and shortest paths, up to `max_demonstration_steps`."""
        episodes = source.episodes()
        if self.n_shortest_paths and spaces.states and spaces.actions.discrete and not source.dataset:
            episodes += collect_shortest_paths(source, self.n_shortest_paths, rng)
        # A duplicate can be encoded as a reference to the original, so it does not justify larger options.
        by_content = {(episode.features.tobytes(), episode.action.tobytes()): episode for episode in episodes}
        distinct_episodes = list(by_content.values())
        return [distinct_episodes[index] for index in self.select_episodes(distinct_episodes, source, rng)]
