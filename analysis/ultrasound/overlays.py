"""Pictures of the maps over their B-mode frames, each with its colour scale."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont
from plotly.colors import sequential

from analysis.ultrasound.bmode import bmode
from analysis.ultrasound.frames import Frames
from analysis.ultrasound.maps import Maps
from analysis.ultrasound.parameters import TITLES, UNITS

OPACITY = 0.7
SCALE_PERCENTILES = (1, 99)
LEGEND_SIZE = (280, 64)
_MARGIN = 8


def _colour_table() -> NDArray[np.uint8]:
    anchors = np.array([ImageColor.getrgb(colour) for colour in sequential.Viridis])
    places = np.linspace(0, 255, len(anchors))
    return np.column_stack([np.interp(range(256), places, part) for part in anchors.T]).astype(np.uint8)


COLOURS = _colour_table()


def overlays(frames: Frames, maps: Maps) -> Iterator[tuple[str, int, Image.Image]]:
    """Map name, frame index and picture, for each frame with a region. A map's frames share one scale."""
    scales = {name: _scale(values) for name, values in maps.values.items() if np.isfinite(values).any()}
    legends = {name: _legend(name, scale, frames.size_mm) for name, scale in scales.items()}
    for index in np.flatnonzero(np.isfinite(maps.values["MBF"]).any(axis=(1, 2))).tolist():
        grey = Image.fromarray(bmode(frames.samples[index], frames.acquisition))
        columns = _nearest_blocks(maps.across_mm, frames.size_mm[0], grey.width)
        rows = _nearest_blocks(maps.depth_mm, frames.size_mm[1], grey.height)
        for name, (low, high) in scales.items():
            blocks = np.pad(maps.values[name][index].T, (0, 1), constant_values=np.nan)
            shares = (blocks[np.ix_(rows, columns)] - low) / (high - low)
            yield name, index, _picture(grey, shares, legends[name])


def _scale(values: NDArray[Any]) -> tuple[float, float]:
    low, high = np.percentile(values[np.isfinite(values)], SCALE_PERCENTILES).tolist()
    return (low, high) if high - low > 1e-3 else (low - 0.5, high + 0.5)


def _nearest_blocks(centres_mm: NDArray[Any], side_mm: float, pixels: int) -> NDArray[np.intp]:
    """For each pixel along one side; -1 beyond the outermost blocks."""
    step = centres_mm[1] - centres_mm[0] if len(centres_mm) > 1 else side_mm / pixels
    nearest = np.rint(((np.arange(pixels) + 0.5) * side_mm / pixels - centres_mm[0]) / step).astype(np.intp)
    return np.where((nearest >= 0) & (nearest < len(centres_mm)), nearest, -1)


def _picture(grey: Image.Image, shares: NDArray[Any], legend: Image.Image) -> Image.Image:
    picture = Image.new("RGB", (max(grey.width, legend.width), grey.height + legend.height))
    picture.paste(grey)
    colours = Image.fromarray((np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8))
    colours.putpalette(COLOURS.tobytes())
    opacity = Image.fromarray(np.isfinite(shares) * np.uint8(255 * OPACITY))
    picture.paste(colours.convert("RGB"), (0, 0), opacity)
    picture.paste(legend, (0, grey.height))
    return picture


def _legend(name: str, scale: tuple[float, float], size_mm: tuple[float, float]) -> Image.Image:
    legend = Image.new("RGB", LEGEND_SIZE)
    draw, font, right = ImageDraw.Draw(legend), ImageFont.load_default(12), legend.width - _MARGIN
    unit = UNITS[name].replace("µ", "u")  # Pillow's own font has little beyond ASCII.
    draw.text((_MARGIN, 3), f"{TITLES[name]} ({name}), {unit}", font=font)
    legend.paste(Image.fromarray(COLOURS[np.newaxis]).resize((right - _MARGIN, 12)), (_MARGIN, 20))
    for share, anchor in ((0, "la"), (0.5, "ma"), (1, "ra")):
        value = scale[0] + share * (scale[1] - scale[0])
        draw.text((_MARGIN + share * (right - _MARGIN), 33), f"{value:.4g}", font=font, anchor=anchor)
    draw.text((_MARGIN, 48), "{:.1f} mm across, {:.1f} mm deep".format(*size_mm), "silver", font)
    return legend
