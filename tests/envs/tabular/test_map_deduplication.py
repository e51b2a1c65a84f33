"""The detection of near-duplicate maps."""

import itertools

import numpy as np

from headstart.envs.tabular.map_deduplication import MapSignature, are_near_duplicates
from headstart.envs.tabular.maps import read_map
from headstart.envs.tabular.mazes import generate_maze


def are_duplicate_maps(first, second):
    return are_near_duplicates(MapSignature.from_passable(first), MapSignature.from_passable(second))


def test_near_duplicates_include_edited_shifted_and_rotated_maps():
    original = generate_maze(60, 0.2, 0).passable
    edited = original ^ (np.random.default_rng(0).random(original.shape) < 0.02)
    cropped = np.pad(original[3:, 2:], 5)
    for variant in (original, edited, cropped, np.rot90(edited), cropped[::-1]):
        assert are_duplicate_maps(original, variant)


def test_near_duplicates_exclude_unrelated_maps_with_few_walls():
    maps = [np.random.default_rng(seed).random((60, 60)) > 0.05 for seed in range(4)]
    maps += [generate_maze(60, 0.2, seed).passable for seed in range(2)]
    for first, second in itertools.combinations(maps, 2):
        assert not are_duplicate_maps(first, second)


def test_near_duplicates_match_known_dragon_age_pairs(real_maps):
    def are_duplicate_files(first, second):
        return are_duplicate_maps(read_map(real_maps, first), read_map(real_maps, second))

    assert are_duplicate_files("rmtst.map", "rmtst01.map")
    for first, second in itertools.combinations(["lak307d.map", "lak507d.map", "ost004d.map"], 2):
        assert are_duplicate_files(first, second)
    assert not are_duplicate_files("arena.map", "den204d.map")
