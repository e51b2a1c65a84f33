"""Transfer methods, each of which extracts a prior from experience on source tasks."""
