"""The photo quality check: is the model's input blank, badly exposed, blurred or not skin?

Every measure is a ratio of integer sums, so that an app can give exactly the same answer.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_derm.images import Pixels

UNUSABLE = "unusable"

# Averaged into at most this many cells a side, a photo looks alike at every model size, and
# sensor noise and JPEG blocks no longer pass for detail.
_MOST_CELLS = 48
# Below this size, halving the picture would leave too few cells to tell blur by.
_SMALLEST_AVERAGED_SIZE = 64
# The levels by which the channels of a grey cell can differ.
_GREY_TINT = 2
# A sharp frame says nothing about the lesion's focus, and nor does a dermoscope's soft rim. So blur
# is judged inside a thin margin, and again in the middle half. Either can show that it is sharp.
_MARGIN_DIVISORS = (16, 4)


@dataclass(frozen=True)
class PhotoLimits:
    """Fixed and wide. Limits fitted to one collection reject other clinics and darker skin."""

    min_contrast: float = 0.015
    """The standard deviation of the cells' brightness, over its mean."""
    dark_level: int = 30
    max_dark_share: float = 0.98
    """Of cells with no channel above `dark_level`."""
    bright_level: int = 250
    max_bright_share: float = 0.25
    """Of cells with two channels at `bright_level` or above. Pale skin often saturates one."""
    max_colour_cast: float = 1.4
    """Green or blue over red. Some dermoscopes do show skin as olive or slate."""
    min_skin_share: float = 0.05
    """Of cells that are within `max_colour_cast`, and not grey."""
    min_sharpness: float = 1.85
    """The size of the fourth differences of brightness over that of the second ones."""


def why_unusable(pixels: Pixels, limits: PhotoLimits) -> str | None:
    """The reason why these model pixels, of shape (size, size, 3), cannot be judged, if any."""
    size = len(pixels)
    side = 1 if size < _SMALLEST_AVERAGED_SIZE else -(-size // _MOST_CELLS)
    cells, area = _cell_sums(pixels, side), side * side
    red, green, blue = cells
    grey, brightest, count = red + green + blue, cells.max(axis=0), red.size

    total = int(grey.sum())
    if count * int(np.vdot(grey, grey)) - total**2 <= limits.min_contrast**2 * total**2:
        return "blank"
    if np.count_nonzero(brightest <= limits.dark_level * area) > limits.max_dark_share * count:
        return "too dark"
    r, g, b = cells >= limits.bright_level * area
    if np.count_nonzero(r & g | r & b | g & b) > limits.max_bright_share * count:
        return "too bright"
    tinted = brightest - cells.min(axis=0) >= _GREY_TINT * area
    skin = tinted & (brightest <= limits.max_colour_cast * red)
    if np.count_nonzero(skin) < limits.min_skin_share * count:
        return "not skin"
    return "blurred" if _is_blurred(grey, limits.min_sharpness) else None


def _is_blurred(grey: NDArray[np.int64], min_sharpness: float) -> bool:
    """Blur takes more from fine detail than from coarse, whatever the contrast and the light."""
    for margin in (len(grey) // divisor for divisor in _MARGIN_DIVISORS):
        inner = grey[margin : len(grey) - margin, margin : len(grey) - margin]
        second = _second_differences(np.hstack([inner, inner.T]))
        if np.abs(_second_differences(second)).sum() > min_sharpness * np.abs(second[1:-1]).sum():
            return False
    return True


def _cell_sums(pixels: Pixels, side: int) -> NDArray[np.int64]:
    """Of shape (3, n, n). Rows and columns that do not fill a last cell are left out."""
    n = len(pixels) // side
    bands = pixels[: n * side].reshape(n, side, -1, 3).sum(axis=1, dtype=np.uint16)
    channels = bands.transpose(2, 0, 1)
    cells = np.zeros((3, n, n), np.int64)
    for column in range(side):
        cells += channels[:, :, column : n * side : side]
    return cells


def _second_differences(values: NDArray[np.int64]) -> NDArray[np.int64]:
    return values[:-2] + values[2:] - 2 * values[1:-1]
