"""Methods that transfer action values or a model."""
