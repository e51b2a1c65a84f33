import gc
import json

import numpy as np
import pytest

import headstart as hs
from headstart import api

SETTINGS = {"env": "chain", "budget": "smoke", "jobs": 1, "report": {"figures": False}}
METHODS = ["macros_lzw", "macros_huffman"]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return hs.compare(**SETTINGS, method=METHODS, seed=range(2), out=tmp_path_factory.mktemp("sweep"))


def list_files(directory):
    paths = (path.relative_to(directory) for path in directory.rglob("*"))
    return sorted(path for path in paths if ".work" not in path.parts and path.name != "multirun.yaml")


def test_sweep_equals_that_of_the_command(sweep, command):
    settings = ["env=chain", "budget=smoke", "jobs=1", "report.figures=false", "out=sweep"]
    command("-m", *settings, f"method={','.join(METHODS)}", "seed=0,1")
    expected = hs.open_run(command.cwd / "sweep")
    assert list_files(sweep.path) == list_files(expected.path)
    assert len(sweep.runs) == 4
    assert all(run.curves.equals(other.curves) for run, other in zip(sweep.runs, expected.runs, strict=True))
    assert (sweep.path / "report/table.csv").read_text() == (expected.path / "report/table.csv").read_text()


def test_sweep_shares_baseline_and_source_training(sweep, tmp_path):
    entry_counts = [
        len(list(hs.compare(**SETTINGS, method=name, out=tmp_path / name).path.glob(".work/*.safetensors")))
        for name in (*METHODS, "none")
    ]
    entry_count = len(list(sweep.path.glob(".work/*.safetensors")))
    source_count = sweep.runs[0].config["tasks"]["n_source"]
    assert entry_count <= 2 * (entry_counts[0] + entry_counts[1] - entry_counts[2] - source_count)


def test_interrupted_sweep_resumes(sweep, tmp_path, monkeypatch):
    run_plan = api.run_plan
    started_seeds = []

    def interrupt_third_job(plan, *arguments):
        started_seeds.append(plan.experiment.seed)
        if len(started_seeds) == 3:
            raise KeyboardInterrupt
        run_plan(plan, *arguments)

    monkeypatch.setattr(api, "run_plan", interrupt_third_job)
    with pytest.raises(KeyboardInterrupt):
        hs.compare(**SETTINGS, method=METHODS, seed=[0, 1], out=tmp_path)
    assert "2 unfinished" in repr(hs.open_run(tmp_path))
    resumed = hs.compare(**SETTINGS, method=METHODS, seed=np.arange(2), out=tmp_path)
    assert started_seeds == [0, 0, 1, 1, 1]
    assert [run.metrics for run in resumed.runs] == [run.metrics for run in sweep.runs]


def test_dotted_key_applies_to_the_methods_that_have_it():
    runs = hs.compare(**SETTINGS, method=["none", hs.RandomMacros], **{"method.count": 2}).runs
    gc.collect()  # the runs keep the temporary directory
    assert [len(run.prior.skill_names) for run in runs] == [0, 2]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seed": []}, "seed is an empty list"),
        ({"seed": [1, 1]}, r"seed\[0\] and seed\[1\] give the same jobs"),
        ({"seed": range(10**9)}, "at most 10,000 jobs"),
        ({"method": ["macros_lzw", "macros_lwz"]}, "macros_lwz"),
        ({"method": METHODS, "method.unknown": 1}, "method.unknown"),
        ({"method": METHODS, "arm": "mine"}, "have the name 'mine'"),
    ],
)
def test_invalid_sweep_is_rejected_before_any_job(overrides, message, tmp_path):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(**SETTINGS, **overrides, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_results_have_short_representations(sweep):
    run = sweep.runs[0]
    assert repr(run) == f"<Run on chain: none, macros_huffman; seed 0; in {run.path}>"
    assert (
        repr(sweep)
        == f"<Sweep of 4 runs on chain: none, macros_huffman, macros_lzw; 2 seeds; in {sweep.path}>"
    )
    page = sweep.build_report(rename={"none": "<i>"})._repr_html_()
    assert "&lt;i&gt;" in page and "<i>" not in page and "data:image/png" in page
    assert "one seed is too few" in run._repr_html_()


def test_report_matches_the_written_files(sweep, tmp_path):
    report = sweep.build_report()
    assert report.to_latex() == (sweep.path / "report" / "table.tex").read_text()
    summaries = [json.loads(path.read_text()) for path in sweep.path.glob("*lzw*/summary.json")]
    expected = np.mean([summary["arms"]["macros_lzw"]["metrics"]["mean_return"] for summary in summaries])
    assert report.table["mean"][-1].as_py() == pytest.approx(expected)
    figure = report.plot_figure()
    assert figure.axes[0].lines[-1].get_ydata().mean() == pytest.approx(expected)
    figure.savefig(tmp_path / "curves.pdf")
    assert b"Type3" not in (tmp_path / "curves.pdf").read_bytes()  # which some publishers reject
    with pytest.raises(hs.InputError, match="at least two environments"):
        report.plot_figure("profiles")
    with pytest.raises(hs.InputError, match="Choose from: overview, comparison"):
        report.to_latex("aggregate")
