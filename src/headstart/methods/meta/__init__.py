"""Methods that train one policy over all the source tasks."""
