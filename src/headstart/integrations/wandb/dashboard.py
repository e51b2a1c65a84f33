"""A W&B workspace for the keys that `WandbLogger` logs."""

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from headstart.integrations.wandb.results import SERIES_KEY


def _build_line_plot(title: str, x: str, y: list[str], is_grouped: bool = False) -> panels.LinePlot:
    grouping = (
        {"groupby": SERIES_KEY, "groupby_aggfunc": "mean", "groupby_rangefunc": "stderr"}
        if is_grouped
        else {}
    )
    return panels.LinePlot(title=title, x=x, y=list(y), smoothing_type="none", **grouping)


def build_workspace(entity: str, project: str) -> workspaces.Workspace:
    """Build the workspace, which needs no network. Its panels average only within a series."""
    return_keys = [f"charts/episodic_return{suffix}" for suffix in ("", "_low", "_high")]
    scores = ("mean_return", "regret", "jumpstart", "transfer_ratio")
    stages = ("live_source", "live_evaluate_arm", "live_evaluate_baseline")
    sections = {
        "Learning curves": [
            _build_line_plot("Each run, with its standard error over tasks", "charts/episode", return_keys),
            _build_line_plot("Each run by step", "charts/global_step", return_keys[:1]),
            _build_line_plot("Baselines", "baseline/episode", ["baseline/episodic_return"]),
            _build_line_plot(
                "By environment and arm, with the standard error over seeds",
                "charts/episode",
                return_keys[:1],
                is_grouped=True,
            ),
            _build_line_plot("The same by step", "charts/global_step", return_keys[:1], is_grouped=True),
            _build_line_plot("Baselines by step", "baseline/global_step", ["baseline/episodic_return"]),
            _build_line_plot("Source training", "source/episode", ["source/episodic_return"]),
        ],
        "Greedy evaluation": [
            _build_line_plot(
                f"{section}: {name}", f"{section}/global_step", [f"{section}/{name}"], is_grouped=True
            )
            for name in ("greedy_return", "greedy_success_rate")
            for section in ("eval", "eval_baseline")
        ],
        "Success rate in training": [
            _build_line_plot(section, f"{section}/global_step", [f"{section}/success_rate"], is_grouped=True)
            for section in ("charts", "baseline")
        ],
        "Losses": [
            _build_line_plot(f"{section}: {name}", f"{section}/global_step", [f"{section}/{name}"])
            for name in ("policy_loss", "value_loss", "entropy", "q_loss")
            for section in ("losses_evaluate_arm", "losses_evaluate_baseline")
        ],
        "Held-out scores": [
            panels.BarPlot(title=score, metrics=[f"heldout/{score}"], groupby=SERIES_KEY) for score in scores
        ],
        "Live": [
            _build_line_plot(stage, f"{stage}/global_step", [f"{stage}/episodic_return"]) for stage in stages
        ],
        "Report": [panels.MediaBrowser(media_keys=[f"report/{name}"]) for name in ("curves", "gains")],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="Headstart",
        sections=[
            workspaces.Section(name=name, panels=list(section_panels), is_open=True)
            for name, section_panels in sections.items()
        ],
    )
