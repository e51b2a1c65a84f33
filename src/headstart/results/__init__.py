"""The run directory, and the metrics and statistics that are computed from it."""
