"""Reading and writing evaluations.parquet, which has one row per test episode of a greedy policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from headstart.base.serialization import write_atomically

EVALUATIONS_FILE = "evaluations.parquet"

_INDEX_COLUMNS = ("task", "repeat", "evaluation", "test_episode")
_LABEL_COLUMNS = ("env", "method", "arm", "seed", "split")
_VALUE_COLUMNS = {"global_step": "global_step", "episode": "episode", "returns": "return", "steps": "steps"}


@dataclass(frozen=True, eq=False)
class Evaluations:
    """The greedy evaluations of one arm. Arrays are [task, repeat, evaluation, test episode]."""

    positions: np.ndarray
    """[evaluation]: when it was due, in the budget's unit, from 0 to the budget's size."""
    global_step: np.ndarray
    """The number of training steps before the evaluation."""
    episode: np.ndarray
    """The number of training episodes that ended before the evaluation."""
    returns: np.ndarray
    steps: np.ndarray
    info: dict[str, np.ndarray]
    """The values from the environment's `info`, by column name. An episode without a value has NaN."""

    @classmethod
    def from_logs(
        cls, logs: Sequence[Mapping[str, np.ndarray]], positions: Sequence[int], task_count: int
    ) -> Evaluations:
        """Stack each lifetime's `LifetimeResult.evaluations`, ordered by task and then by repeat."""
        missing_values = np.full(logs[0]["returns"].shape, np.nan)
        shape = (task_count, -1, *missing_values.shape)
        arrays = {
            name: np.stack([log.get(name, missing_values) for log in logs]).reshape(shape)
            for name in sorted({name for log in logs for name in log})
        }
        values = {name: arrays.pop(name) for name in _VALUE_COLUMNS}
        return cls(np.array(positions), **values, info=arrays)

    def compute_mean_curves(self) -> dict[str, np.ndarray]:
        """Return `greedy_return`, `greedy_success_rate` and `greedy_info/KEY`, each as [task, evaluation].

        The means omit test episodes without a value, and are NaN if none has one.
        """
        return {
            "greedy_success_rate" if name == "success" else f"greedy_{name}": (
                np.ma.masked_invalid(values).mean(axis=(1, 3)).filled(np.nan)
            )
            for name, values in {"return": self.returns, **self.info}.items()
        }


def write_evaluations(path: Path, blocks: Sequence[tuple[Mapping[str, object], Evaluations]]) -> None:
    """Write each pair of labels and evaluations in `blocks` to `path`. Without any, remove the file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not blocks:
        path.unlink(missing_ok=True)
        return
    tables = []
    for labels, block in blocks:
        indices = dict(zip(_INDEX_COLUMNS, np.indices(block.returns.shape).reshape(4, -1), strict=True))
        tables.append(
            pa.table(
                {name: pa.repeat(labels[name], block.returns.size) for name in _LABEL_COLUMNS}
                | indices
                | {"position": block.positions[indices["evaluation"]]}
                | {column: getattr(block, name).ravel() for name, column in _VALUE_COLUMNS.items()}
                | {
                    name: pa.array(values.ravel(), mask=np.isnan(values).ravel())
                    for name, values in block.info.items()
                }
            )
        )
    sink = pa.BufferOutputStream()
    pq.write_table(pa.concat_tables(tables, promote_options="default"), sink, compression="zstd")
    write_atomically(path, sink.getvalue().to_pybytes())


def read_evaluations(path: Path, split: str) -> dict[str, Evaluations]:
    """Return the evaluations on `split` by arm name. A run without evaluations has no file at `path`."""
    import pyarrow.parquet as pq

    if not path.exists():
        return {}
    with path.open("rb") as stream:
        table = pq.ParquetFile(stream).read(use_threads=False)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    info_names = table.column_names[table.column_names.index("steps") + 1 :]
    blocks = {}
    for arm in dict.fromkeys(columns["arm"][columns["split"] == split]):
        rows = np.flatnonzero(columns["arm"] == arm)
        rows = rows.reshape([columns[name][rows[-1]] + 1 for name in _INDEX_COLUMNS])
        info = {name: columns[name][rows] for name in info_names}
        blocks[arm] = Evaluations(
            columns["position"][rows[0, 0, :, 0]],
            **{name: columns[column][rows] for name, column in _VALUE_COLUMNS.items()},
            info={name: values for name, values in info.items() if not np.isnan(values).all()},
        )
    return blocks
