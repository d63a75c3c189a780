"""`trialweb segment-liver`: the liver and its tumours in one CT."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from analysis.errors import InputError
from analysis.imaging.files import read_volume
from analysis.imaging.nifti_writer import write_nifti
from analysis.imaging.volume import Geometry, Region, Volume
from analysis.segmentation.cascade import segment_liver
from trialweb.commands.folders import drafts_for, read_networks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "image",
        type=Path,
        metavar="IMAGE",
        help="a CT in HU, as NIfTI or NRRD. It must be portal venous, which is not checked",
    )
    add(
        "--out", type=Path, required=True, metavar="DIR", help="for liver.nii.gz, tumours.nii.gz, report.json"
    )
    add("--networks", type=Path, metavar="DIR", help="your own liver.onnx and tumour.onnx")


def run(options: argparse.Namespace) -> None:
    networks = read_networks(options.networks) if options.networks else None
    with drafts_for(options.out) as drafts:
        volume = read_volume(options.image)
        outline, geometry = segment_liver(volume, networks), volume.geometry
        _write_numbered([outline.liver], geometry, drafts / "liver.nii.gz")
        _write_numbered(outline.tumours, geometry, drafts / "tumours.nii.gz")
        report = {
            "liver": _described(outline.liver, geometry),
            "tumours": [_described(tumour, geometry) for tumour in outline.tumours],
            "doubts": outline.doubts,
        }
        (drafts / "report.json").write_text(json.dumps(report, indent=2))
    count = len(outline.tumours)
    print(f"Wrote the liver and {count} {'tumour' if count == 1 else 'tumours'} to {options.out}")
    for doubt in outline.doubts:
        print(f"Check: {doubt}")


def _write_numbered(regions: list[Region], geometry: Geometry, path: Path) -> None:
    labels = np.zeros(geometry.shape, np.min_scalar_type(len(regions)))
    for number, region in enumerate(regions, start=1):
        labels[region.box][region.voxels] = number
    try:
        write_nifti(Volume(labels, geometry), path)
    except OSError as error:
        raise InputError(f"{path.name} cannot be written. Is the disk full?") from error


def _described(region: Region, geometry: Geometry) -> dict[str, Any]:
    centre = np.add(ndimage.center_of_mass(region.voxels), region.offset)
    return {
        "volume_ml": round(np.count_nonzero(region.voxels) * geometry.voxel_mm3 / 1000, 2),
        "centre_lps_mm": geometry.to_patient(centre).round(1).tolist(),
    }
