"""Function approximators that share the `Network` interface, with their optimizer and input normalization."""
