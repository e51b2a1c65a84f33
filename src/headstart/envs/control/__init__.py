"""Task families with continuous states."""
