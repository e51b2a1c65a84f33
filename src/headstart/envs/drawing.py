"""The RGB colors that all environments are rendered in, and the upscaling of cell images."""

import numpy as np

WALL_COLOR = (40, 44, 52)
BACKGROUND_COLOR = (240, 240, 236)
AGENT_COLOR = (213, 62, 46)
GOAL_COLOR = (38, 160, 92)
SMALL_GOAL_COLOR = (70, 130, 220)


def scale_image(cell_colors: np.ndarray, scale: int | None = None) -> np.ndarray:
    """Return a uint8 image with `scale` x `scale` pixels for each cell of `cell_colors`, [y, x, channel].

    By default, the longer side of the image is about 480 pixels.
    """
    scale = scale or max(1, 480 // max(cell_colors.shape[:2]))
    return cell_colors.astype(np.uint8).repeat(scale, axis=0).repeat(scale, axis=1)
