"""R-max: a learned tabular model, and optimistic planning in it."""
