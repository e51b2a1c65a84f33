import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium_tasks import create_task
from vector_lifetimes import create_vector_job, train_vector_agent

import headstart as hs
from headstart.execution.vectorized.backend import open_vector_lifetime
from headstart.learners.vectorized.device import transfer_packed
from headstart.learners.vectorized.storage import ObservationStore, SlotStore
from headstart.spaces import Actions, ImageLayout, Spaces

CNN = {"approximator": "conv", "channels": (2, 2), "net_arch": (4,)}


def test_packed_transfer_preserves_tensors():
    tensors = {
        "mask": torch.tensor([[True, False, True]]),
        "choices": torch.tensor([2**40, -1]),
        "controls": torch.zeros(2, 0),
        "pixels": torch.arange(21, dtype=torch.uint8).view(3, 7),
        "rewards": torch.tensor([0.5]),
    }
    torch.testing.assert_close(transfer_packed(tensors, "cpu"), tensors, rtol=0, atol=0)


def test_slot_store_reclaims_and_grows_without_losing_rows():
    rng = np.random.default_rng(0)
    value_by_slot = {}
    store = SlotStore(4, [np.zeros(1, int)], "cpu", lambda: [np.array([*value_by_slot], int)])
    for start in range(0, 600, 3):
        values = torch.arange(start, start + 3)
        value_by_slot.update(zip(store.add_rows(values[:, None]), values.tolist(), strict=True))
        assert store.tensors[0][[*value_by_slot], 0].tolist() == [*value_by_slot.values()]
        for slot in rng.permutation([*value_by_slot])[20:]:
            del value_by_slot[slot]
    assert len(store.tensors[0]) < 50


@pytest.mark.parametrize(("dtype", "expected_byte_count"), [(np.uint8, 400 + 4 * 5), (np.float32, 4 * 405)])
def test_image_among_vectors_is_stored_in_its_own_dtype(dtype, expected_byte_count):
    image = ImageLayout.from_bounds(np.zeros((20, 20), dtype), np.full((20, 20), 255, dtype), offset=2)
    bounds = np.zeros(405, np.float32)
    store = ObservationStore(
        3, Spaces(Actions.from_count(2), bounds, bounds, image=image), 1, 0, "cpu", list, "n_steps"
    )
    features = 255 * np.random.default_rng(0).random((3, 405), np.float32)
    features[:, 2:402] = features[:, 2:402].astype(dtype)
    slots = store.add_rows(torch.tensor(features))
    assert np.array_equal(store.get_rows(torch.tensor(slots))[0], features)
    assert sum(tensor[0].nbytes for tensor in store.tensors) == expected_byte_count


def test_replay_stores_each_frame_once_as_bytes():
    learner = hs.DQN(**CNN, n_envs=3, buffer_size=90, learning_starts=10**6)
    observations = []
    with open_vector_lifetime(create_vector_job(hs.Driving(max_steps=25), learner, 300)) as lifetime:
        while not lifetime.is_finished:
            lifetime.take_step()
            observations.extend(np.hstack([lifetime.batch.features, lifetime.batch.next_features]))
        replay_buffer = lifetime.agent.replay_buffer
    batch = replay_buffer.load_batch(np.arange(210, 300) % 90)
    assert np.array_equal(torch.hstack([batch["features"], batch["next_features"]]), observations[210:])
    (frames,) = replay_buffer.state_dict()["store"]["rows"]
    assert frames.dtype == np.uint8
    assert 90 < len(frames) < 1.5 * 90  # each transition has 8 frames


@pytest.mark.parametrize(
    "learner",
    [
        hs.PPO(n_steps=8, batch_size=32, learning_rate=0.005, ent_coef=0.1),
        hs.DQN(learning_starts=50, epsilon_steps=500, learning_rate=0.003),
    ],
    ids=["ppo", "dqn"],
)
def test_dict_observations_train_on_image_and_vector(learner):
    class ParityTask(gymnasium.Env):
        """One step, whose correct action is 2 * (the image is bright) + (the vector's bit)."""

        observation_space = spaces.Dict(
            bit=spaces.Discrete(2), image=spaces.Box(0, 255, (20, 20, 3), np.uint8)
        )
        action_space = spaces.Discrete(4)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.answer = int(self.np_random.integers(4))
            self.observation = {
                "bit": self.answer % 2,
                "image": np.full((20, 20, 3), self.answer // 2 * 200, np.uint8),
            }
            return self.observation, {}

        def step(self, action):
            return self.observation, float(action == self.answer), True, False, {}

    learner = learner.replace(CNN | {"channels": (4, 4), "net_arch": (16,), "n_envs": 8})
    agent, result = train_vector_agent(create_task(ParityTask), learner, 1600)
    assert agent.spaces.image.has_bytes
    assert result["returns"][-200:].mean() > 0.85  # either input alone allows 0.5
