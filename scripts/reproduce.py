"""Run the presets, store a small summary of each in docs/results/, and write docs/results.md from those.

    python scripts/reproduce.py [PRESET ...] [--runs DIR] [--no-run]

It can be interrupted at any time. It resumes from the finished lifetimes, provided the code is unchanged.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import yaml
from PIL import Image

from headstart.base.nested_dict import Tree
from headstart.base.serialization import write_json
from headstart.config.experiment import ReportConfig
from headstart.report import layouts, tables
from headstart.report.load_runs import load_report_data
from headstart.reproduction import claims
from headstart.results.run_directory import find_runs

PLAN = yaml.safe_load(Path(__file__).with_name("reproduce.yaml").read_bytes())
SUMMARY_DIRECTORY = Path(__file__).parents[1] / "docs" / "results"
VERDICTS = ("reproduced", "inconclusive", "contradicted", claims.NO_VERDICT)


def list_arguments(preset_name: str) -> list[str]:
    budget = PLAN["presets"][preset_name].get("budget")
    return [f"experiments={preset_name}", *([f"budget={budget}"] if budget else [])]


def run_preset(preset_name: str, output_directory: Path) -> bool:
    """Run the preset's sweep, and return whether it succeeded."""
    launcher = PLAN["presets"][preset_name].get("launcher", "joblib")
    options = [f"out={output_directory}", f"hydra/launcher={launcher}", "report.job_figures=false"]
    return subprocess.call([sys.executable, "-m", "headstart", *list_arguments(preset_name), *options]) == 0


def write_summary(preset_name: str, sweep_directory: Path) -> None:
    """Store the sweep's tables and its selected figures in `SUMMARY_DIRECTORY`."""
    entry = PLAN["presets"][preset_name]
    runs = find_runs([sweep_directory])
    report_config = ReportConfig(metric=runs[0].read_config()["report"]["metric"])
    report_data = load_report_data(runs, report_config, trusted=True)
    run_summaries = filter(None, (run.read_summary() for run in runs))
    seconds = sum(stage["seconds"] for summary in run_summaries for stage in summary["stages"].values())
    overview = [tables.build_overview_table(report_data)] if entry.get("overview", True) else []
    summary = {
        "title": report_data.presets[0].title,
        "description": report_data.presets[0].description,
        "budget": " and ".join(report_data.budgets),
        "seeds": len({run.read_config()["seed"] for run in runs}),
        "minutes": round(seconds / 60, 1),
        "tables": overview
        + claims.build_preset_tables(report_data)
        + claims.build_verdict_tables(report_data),
    }
    write_json(SUMMARY_DIRECTORY / f"{preset_name}.json", summary)
    for stale_path in SUMMARY_DIRECTORY.glob(f"{preset_name}-*.png"):
        stale_path.unlink()
    for figure_name in entry.get("figures", {}):
        image = Image.open(sweep_directory / "report" / f"{figure_name}.png").convert("RGB")
        image = image.quantize(128, dither=Image.Dither.NONE)
        image.save(SUMMARY_DIRECTORY / f"{preset_name}-{figure_name}.png", optimize=True)


def read_summary(preset_name: str) -> Tree:
    return json.loads((SUMMARY_DIRECTORY / f"{preset_name}.json").read_bytes())


def build_section(preset_name: str) -> str:
    summary = read_summary(preset_name)
    entry = PLAN["presets"][preset_name]
    blocks = [
        f"## {preset_name}",
        f"**{summary['title']}.** {summary['description']}".replace("?.**", "?**"),
        f"    headstart {' '.join(list_arguments(preset_name))} out=DIR",
        "Budget: **{budget}**. Seeds: {seeds}. Run time: {minutes} minutes.".format(**summary),
        layouts.to_markdown(summary["tables"], []).strip(),
        entry["discussion"].strip(),
    ]
    for figure_name, caption in entry.get("figures", {}).items():
        blocks.append(f"{caption}\n\n![{caption}](results/{preset_name}-{figure_name}.png)")
    return "\n\n".join(blocks)


def build_index_table() -> str:
    header = ["preset", "shows", "budget", *VERDICTS]
    index_rows = [header, ["---"] * len(header)]
    for preset_name in PLAN["presets"]:
        summary = read_summary(preset_name)
        verdicts = [row[1] for _, rows in summary["tables"] if rows[0][0] == "claim" for row in rows]
        counts = [str(verdicts.count(verdict)) for verdict in VERDICTS]
        index_rows.append([f"[{preset_name}](#{preset_name})", summary["title"], summary["budget"], *counts])
    return "\n".join(f"| {' | '.join(row)} |" for row in index_rows)


def build_page() -> str:
    """Return the content of docs/results.md."""
    blocks = [PLAN["introduction"].strip(), build_index_table(), *map(build_section, PLAN["presets"])]
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help="default: all of them")
    parser.add_argument(
        "--runs", type=Path, default=Path("outputs/reproduce"), help="the sweeps' parent directory"
    )
    parser.add_argument("--no-run", action="store_true", help="use only the existing runs")
    arguments = parser.parse_args()
    for preset_name in set(arguments.presets) - PLAN["presets"].keys():
        parser.error(f"there is no preset {preset_name}. Choose from: {', '.join(PLAN['presets'])}")
    failed_presets = []
    for preset_name in arguments.presets or PLAN["presets"]:
        sweep_directory = arguments.runs / preset_name
        if not (arguments.no_run or run_preset(preset_name, sweep_directory)):
            failed_presets.append(preset_name)
        elif sweep_directory.exists():
            write_summary(preset_name, sweep_directory)
    SUMMARY_DIRECTORY.with_suffix(".md").write_text(build_page(), encoding="utf-8")
    if failed_presets:
        sys.exit(
            f"These presets did not finish, and keep their earlier results: {', '.join(failed_presets)}."
        )


if __name__ == "__main__":
    main()
