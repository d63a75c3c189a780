"""Input files for tests, in any format, from a writer that is not ours."""

import SimpleITK as sitk

from analysis.imaging.files import to_itk


def write_volume(volume, path):
    sitk.WriteImage(to_itk(volume), path)
