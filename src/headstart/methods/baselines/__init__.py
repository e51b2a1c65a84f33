"""Methods that do not train on the run's source tasks."""
