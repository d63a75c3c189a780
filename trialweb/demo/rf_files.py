"""Simulated frames reach the demo as a site's would: in a .rf file."""

from pathlib import Path
from tempfile import TemporaryDirectory

from analysis.ultrasound.files import read_frames
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from analysis.ultrasound.frames import Frames


def through_rf_file(frames: Frames) -> Frames:
    with TemporaryDirectory() as folder:
        path = Path(folder, "frames.rf")
        path.write_bytes(rf_bytes(frames))
        return read_frames(path)
