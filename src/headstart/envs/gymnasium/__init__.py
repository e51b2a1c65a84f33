"""Running any Gymnasium environment as a task family."""
