"""Task families with discrete states and a known model."""
