"""Reading and writing curves.parquet, which has one row per episode."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from headstart.base.serialization import write_atomically
from headstart.base.step_curves import average_step_curve, compute_global_steps
from headstart.results.evaluations import EVALUATIONS_FILE, Evaluations, read_evaluations, write_evaluations

if TYPE_CHECKING:
    import pyarrow

SUCCESS_COLUMN = "success"
INFO_PREFIX = "info/"  # of the column and the metric of a key in `eval.info_metrics`

_INDEX_COLUMNS = ("task", "repeat", "episode")
_STEP_BUDGETS_KEY = b"step_budgets"  # in the file's metadata: a JSON list, with an entry for each row group


@dataclass(frozen=True, eq=False)
class Curves:
    """The lifetimes of one arm on one split. Arrays are [task, repeat, episode].

    Episodes that did not run have 0 steps. Under a step budget they are only padding, and are not stored.
    """

    method: str
    arm: str
    split: str
    returns: np.ndarray
    steps: np.ndarray
    decisions: np.ndarray
    complete: np.ndarray = None  # type: ignore[assignment]
    """Whether the episode ran to its end. By default, true for all that ran."""
    step_budget: int | None = None
    """The number of steps in each lifetime, or None under an episode budget."""
    info: dict[str, np.ndarray] = field(default_factory=dict)
    """The values from the environment's `info`, by column name. An episode without a value has NaN."""
    evaluations: Evaluations | None = None
    """The lifetimes' greedy evaluations, if there were any."""
    env_index: np.ndarray | None = None
    """The copy of the task that ran the episode, if several ran in lockstep."""

    def __post_init__(self) -> None:
        has_run = self.steps > 0
        object.__setattr__(self, "complete", has_run if self.complete is None else has_run & self.complete)

    @property
    def budget_size(self) -> int:
        """The length of each lifetime, in the unit of its budget."""
        return self.step_budget or self.returns.shape[2]

    @property
    def global_step(self) -> np.ndarray:
        """The number of primitive steps in the lifetime by the end of each episode."""
        if self.env_index is None:
            return self.steps.cumsum(axis=2)
        global_steps = np.empty_like(self.steps)
        for lifetime in np.ndindex(self.steps.shape[:2]):
            global_steps[lifetime] = compute_global_steps(self.steps[lifetime], self.env_index[lifetime])
        return global_steps

    def average_over_steps(self, values: np.ndarray, has_value: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Return [task, repeat, interval]: the mean of per-episode `values` between the step `edges`."""
        means = np.empty((*values.shape[:2], len(edges) - 1))
        for lifetime in np.ndindex(values.shape[:2]):
            env_index = None if self.env_index is None else self.env_index[lifetime]
            means[lifetime] = average_step_curve(
                values[lifetime], self.steps[lifetime], has_value[lifetime], edges, env_index
            )
        return means


def write_curves(path: Path, env: str, seed: int, blocks: Sequence[Curves]) -> None:
    """Write `blocks` to `path` atomically, as one row group each, and any evaluations beside it."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    writer = None
    step_budgets = []
    evaluation_blocks = []
    info_names = sorted({name for block in blocks for name in block.info})
    has_env_index = any(block.env_index is not None for block in blocks)
    for block in blocks:
        labels = {"env": env, "method": block.method, "arm": block.arm, "seed": seed, "split": block.split}
        if block.evaluations:
            evaluation_blocks.append((labels, block.evaluations))
        is_stored = (block.steps > 0) | (block.step_budget is None)
        indices = is_stored.nonzero()
        arrays = {
            "return": block.returns,
            "steps": block.steps,
            "decisions": block.decisions,
            "global_step": block.global_step,
            "complete": block.complete,
        }
        if has_env_index:
            arrays["env_index"] = np.zeros_like(block.steps) if block.env_index is None else block.env_index
        table = pa.table(
            {name: pa.repeat(value, len(indices[0])) for name, value in labels.items()}
            | dict(zip(_INDEX_COLUMNS, indices, strict=True))
            | {name: array[is_stored] for name, array in arrays.items()}
        )
        for name in info_names:
            values = block.info[name][is_stored] if name in block.info else np.full(len(table), np.nan)
            table = table.append_column(name, pa.array(values, mask=np.isnan(values)))
        writer = writer or pq.ParquetWriter(sink, table.schema, compression="zstd")
        writer.write_table(table, row_group_size=2**26)
        step_budgets.append(block.step_budget)
    assert writer is not None
    writer.add_key_value_metadata({_STEP_BUDGETS_KEY: json.dumps(step_budgets)})
    writer.close()
    write_atomically(path, sink.getvalue().to_pybytes())
    write_evaluations(path.with_name(EVALUATIONS_FILE), evaluation_blocks)


def read_curves(path: Path, split: str) -> list[Curves]:
    """Return each arm's curves on one split, with its evaluations from the file beside `path`."""
    import pyarrow.parquet as pq

    blocks = []
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, read_dictionary=["method", "arm", "split"])
        stored_budgets = (file.metadata.metadata or {}).get(_STEP_BUDGETS_KEY)  # format 1 has none
        step_budgets = json.loads(stored_budgets) if stored_budgets else [None] * file.num_row_groups
        split_column = file.schema.names.index("split")
        for row_group, step_budget in zip(range(file.num_row_groups), step_budgets, strict=True):
            if file.metadata.row_group(row_group).column(split_column).statistics.min == split:
                blocks.append(_read_block(file, row_group, split, step_budget))
    evaluations = read_evaluations(path.with_name(EVALUATIONS_FILE), split)
    return [replace(block, evaluations=evaluations.get(block.arm)) for block in blocks]


def _read_block(
    file: pyarrow.parquet.ParquetFile, row_group: int, split: str, step_budget: int | None
) -> Curves:
    names = ["return", "steps", "decisions"]
    info_names = [name for name in file.schema.names if name.startswith((SUCCESS_COLUMN, INFO_PREFIX))]
    has_env_index = "env_index" in file.schema.names
    is_rectangular = step_budget is None and not has_env_index
    ragged_names = [] if is_rectangular else ["episode", "complete", *["env_index"] * has_env_index]
    columns = ["method", "arm", "task", "repeat", *names, *ragged_names, *info_names]
    table = file.read_row_group(row_group, columns, use_threads=False)
    method, arm, last_task, last_repeat = (table[name][-1].as_py() for name in columns[:4])
    shape = (last_task + 1, last_repeat + 1)
    indices = tuple(table[name].to_numpy() for name in _INDEX_COLUMNS) if ragged_names else ()

    def read_array(name: str, padding_value: float = 0) -> np.ndarray:
        values = table[name].to_numpy()
        if is_rectangular:
            return values.reshape(*shape, -1)
        padded = np.full((*shape, indices[2].max() + 1), padding_value, values.dtype)
        padded[indices] = values
        return padded

    returns, steps, decisions = map(read_array, names)
    complete = read_array("complete") if ragged_names else steps > 0
    info = {name: read_array(name, np.nan) for name in info_names if table[name].null_count < len(table)}
    env_index = read_array("env_index") if has_env_index else None
    return Curves(
        method, arm, split, returns, steps, decisions, complete, step_budget, info, env_index=env_index
    )


def read_table(path: Path) -> pyarrow.Table:
    """Return all rows of the file. The columns that format 1 lacks are derived from `steps`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(path)
    if "global_step" in table.column_names:
        return table
    steps = table["steps"].to_numpy()
    cumulative_steps = steps.cumsum()
    lifetime_start_rows = np.arange(len(steps)) - table["episode"].to_numpy()
    table = table.append_column(
        "global_step", pa.array(cumulative_steps - (cumulative_steps - steps)[lifetime_start_rows])
    )
    return table.append_column("complete", pa.array(steps > 0))
