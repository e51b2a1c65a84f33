"""The slow imports that every job of a sweep needs. The fork server runs them once."""

import importlib
import os

import numpy as np

from headstart.step import copy_into

# Arrow's allocator would start a thread, and forking a process with several threads is deprecated.
os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
for module_name in (
    "joblib",
    "pyarrow.parquet",
    "scipy.linalg",
    "scipy.ndimage",
    "headstart.report.figure_export",
):
    importlib.import_module(module_name)
copy_into(np.zeros(1, np.float32), np.zeros(1, np.float32))  # the first compiled call initializes Numba
