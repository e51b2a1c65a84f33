"""Storage for transitions."""
