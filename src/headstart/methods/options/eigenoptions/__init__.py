"""Eigenoptions (Machado, Bellemare and Bowling 2017), which maximize the smoothest functions of the state."""
