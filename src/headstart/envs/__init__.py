"""Task families, and the tasks that are sampled from them."""
