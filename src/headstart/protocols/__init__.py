"""The protocols of a run: training on source tasks, extracting a prior, and evaluating every arm."""
