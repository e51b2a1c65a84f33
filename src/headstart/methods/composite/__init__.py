"""Methods that are composed of other methods."""
