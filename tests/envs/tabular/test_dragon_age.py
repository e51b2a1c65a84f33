"""The assignment of maps to tasks, and runs on map files."""

import zipfile

import numpy as np
import pytest

import headstart as hs
from headstart.envs.tabular.mazes import generate_maze


def write_map(path, passable):
    rows = "\n".join("".join(row) for row in np.where(passable, ".", "@"))
    path.write_text(f"type octile\nheight {len(passable)}\nwidth {len(passable[0])}\nmap\n{rows}\n")


def sample_map_names(maps_path, seed=0, **task_counts):
    """Return the names of the maps in each split."""
    tasks = hs.Tasks(**task_counts).sample_tasks(
        hs.DragonAge(maps=str(maps_path)), seed, with_validation=True
    )
    return {split: [task.params["map"] for task in tasks[split]] for split in tasks}


def test_zip_archive_gives_same_tasks_as_directory(tmp_path):
    directory = tmp_path / "maps"
    directory.mkdir()
    with zipfile.ZipFile(tmp_path / "maps.zip", "w") as archive:
        for seed in range(5):
            write_map(directory / f"{seed}.map", generate_maze(30, 0.2, seed).passable)
            archive.write(directory / f"{seed}.map", f"dao/{seed}.map")
        archive.writestr("__MACOSX/dao/._0.map", b"\x00\x05")
    task_counts = {"n_source": 3, "n_heldout": 2}
    assert sample_map_names(tmp_path / "maps.zip", **task_counts) == sample_map_names(
        directory, **task_counts
    )


def test_heldout_maps_have_no_near_duplicate_in_other_splits(tmp_path):
    for seed in range(5):
        passable = generate_maze(30, 0.2, seed).passable
        write_map(tmp_path / f"{seed}a.map", passable)
        write_map(tmp_path / f"{seed}b.map", passable.T)
    for seed in range(10):
        names = sample_map_names(tmp_path, seed, n_source=4, n_heldout=3, n_validation=6)
        assert len(set(names["heldout"])) == 3
        assert len(set(names["source"])) == 4
        heldout_layouts = {name[0] for name in names["heldout"]}
        assert heldout_layouts.isdisjoint(name[0] for name in names["source"] + names["validation"])
    with pytest.raises(hs.InputError, match="10 maps: too few for 7 source and 3 held-out"):
        sample_map_names(tmp_path, n_source=7, n_heldout=3)


def test_default_macro_run_on_real_maps(real_maps, command):
    stdout = command("env=dragon_age", f"env.maps={real_maps}", "method=macros_huffman", "out=run").stdout
    run = hs.open_run(command.cwd / "run")
    source_maps, heldout_maps = (
        {task["params"]["map"] for task in run.tasks if task["split"] == split}
        for split in ("source", "heldout")
    )
    assert (len(source_maps), len(heldout_maps), len(source_maps | heldout_maps)) == (20, 10, 30)
    assert run.curves.to_pydict()["split"].count("heldout") == 2 * 10 * 500
    for name in run.prior.skill_names:
        assert f"{name} {run.prior.probabilities[name]:.3f}" in stdout
    assert sum(run.prior.probabilities.values()) == pytest.approx(1)


def test_run_on_single_1024_by_1024_map(tmp_path):
    write_map(tmp_path / "large.map", np.random.default_rng(0).random((1024, 1024)) > 0.2)
    env = hs.DragonAge(maps=str(tmp_path / "large.map"))
    run = hs.compare(env=env, method="macros_lzw", budget="smoke", source={"solver": "exact"})
    assert run.prior.skill_names
    assert run.metrics["none"]["regret"] > 0
    assert run.summary["notes"] == [
        "There is one map, so source and held-out tasks differ only in their starts and goals."
    ]
