import numpy as np
import pytest
import torch

from headstart.learners.vectorized.observations import DeviceNormalizer
from headstart.networks.config import NetworkConfig
from headstart.networks.sparse_conv import SparseImages
from headstart.spaces import Actions, Spaces


def create_inputs(shape, density, **settings):
    rng = np.random.default_rng(0)
    spaces = Spaces(Actions.from_count(3), np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8))
    config = NetworkConfig(approximator="conv", net_arch=(8,), **settings)
    background, *sprites = rng.integers(256, size=(7, spaces.low.size), dtype=np.uint8)
    pixels = np.where(rng.random(np.shape(sprites)) < density, sprites, background)
    normalizer = DeviceNormalizer(config, spaces)
    normalizer.statistics.update_statistics(pixels)
    normalizer.upload_statistics()
    module = config.build_module(spaces, 3, rng)
    module.convolutions[1].data.fill_(0.01)  # at exactly 0, rounding selects the ReLU's subgradient
    return module, normalizer, torch.from_numpy(pixels)


@pytest.mark.parametrize("scaling", ["running", "bounds"])
@pytest.mark.parametrize(
    ("shape", "channels"), [((4, 80, 80), (16, 32)), ((4, 30, 43), (21, 4)), ((26, 36, 3), (3,))]
)
def test_sparse_layer_matches_dense_outputs_and_gradients(shape, channels, scaling):
    module, normalizer, pixels = create_inputs(shape, 0.05, channels=channels, scaling=scaling)
    sparse_inputs = normalizer.normalize(pixels)
    assert isinstance(sparse_inputs, SparseImages)
    results = []
    for inputs in (sparse_inputs, normalizer.normalize_dense(pixels)):
        outputs = module(inputs)
        results.append([outputs, *torch.autograd.grad(outputs.sin().sum(), list(module.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


def test_dissimilar_images_stay_dense():
    _, normalizer, pixels = create_inputs((4, 80, 80), 0.9)
    assert isinstance(normalizer.normalize(pixels), torch.Tensor)
