"""pyradiomics under a user's own parameter file. See docs/methods/pyradiomics.md."""

import math

import numpy as np
from radiomics import imageoperations

from analysis.errors import InputError
from analysis.features.custom.classes import chosen_features, intensity_classes, shape_of
from analysis.features.custom.images import Source, filtered, prepared
from analysis.features.custom.schema import configured_extractor
from analysis.features.lesion import Lesion
from analysis.features.parameters import parse_parameters
from analysis.imaging.files import from_itk, to_itk
from analysis.imaging.volume import Geometry, Region, Volume

__all__ = ["CustomSet"]


class CustomSet:
    """Raises InputError for a file that pyradiomics would not accept, or that is past our limits.

    Attributes
    ----------
    names
        Its features, as pyradiomics names and orders them.
    label
        The mask value that the file asks for, if any.
    """

    def __init__(self, text: str) -> None:
        parameters = parse_parameters(text)
        extractor = configured_extractor(parameters)
        self.label: int | None = parameters.get("setting", {}).get("label")
        self._settings = extractor.settings | {"label": 1}
        self._image_types = {name: self._settings | own for name, own in extractor.enabledImagetypes.items()}
        self._families = {
            family: chosen_features(family, asked)
            for family, asked in extractor.enabledFeatures.items()
            if family != "shape2D"
        }
        self._shape = self._families.pop("shape", [])
        self.names = (*(f"original_shape_{name}" for name in self._shape), *self._intensity_names())
        if not self.names:
            raise InputError("The parameter file asks only for features that pyradiomics no longer computes.")

    def extract(self, volume: Volume, region: Region) -> dict[str, float]:
        """As `extract_features`. A filter that is wider than the whole image leaves its features NaN."""
        lesion = Lesion.cut(volume, region)
        source, outline = prepared(volume, Region(lesion.mask, lesion.offset), self._settings)
        spacing, region = source.volume.geometry.spacing, self._resegmented(source, self._checked(outline))
        values = {}
        if self._shape:
            shape = shape_of(self._shaped(outline, region), spacing, self._shape)
            values = {f"original_shape_{name}": value for name, value in shape.items()}
        for image_type, settings in self._image_types.items() if self._families else ():
            for image, box in filtered(source, region, image_type, settings):
                try:
                    found = intensity_classes(box, region.voxels, spacing, self._families, settings)
                except InputError as error:
                    raise InputError(f"In the {image} image: {error}") from None
                values |= {f"{image}_{name}": value for name, value in found.items()}
        return {name: float(values.get(name, math.nan)) for name in self.names}

    def _intensity_names(self) -> list[str]:
        # The library names its images only as it makes them.
        sample = Volume(np.arange(64, dtype=np.int16).reshape(4, 4, 4), Geometry((4, 4, 4), (20.0,) * 3))
        source, region = Source(sample, {}), Region.from_mask(sample.voxels)
        images = [
            image
            for image_type, settings in self._image_types.items()
            for image, _ in filtered(source, region, image_type, settings)
        ]
        features = [f"{family}_{name}" for family, names in self._families.items() for name in names]
        return [f"{image}_{feature}" for image in dict.fromkeys(images) for feature in features]

    def _resegmented(self, source: Source, region: Region) -> Region:
        if self._settings["resegmentRange"] is None:
            return region
        part, _ = source.around(region, 0)
        mask = to_itk(Volume(region.voxels.astype(np.uint8), part.geometry))
        try:
            kept = imageoperations.resegmentMask(to_itk(part), mask, **self._settings)
        except ValueError:
            raise InputError("Fewer than two of the region's voxels lie in resegmentRange.") from None
        return self._checked(Region.from_mask(from_itk(kept).voxels, region.offset))

    def _shaped(self, outline: Region, kept: Region) -> Region:
        if self._settings.get("resegmentShape"):
            return kept
        # The library trims the outline to the box of what resegmentation kept.
        within = Region(kept.voxels, tuple(np.subtract(kept.offset, outline.offset).tolist()))
        return Region(outline.voxels[within.box], kept.offset)

    def _checked(self, region: Region) -> Region:
        axes, needed = sum(size > 1 for size in region.voxels.shape), self._settings["minimumROIDimensions"]
        if axes < needed:
            raise InputError(
                f"The region extends along {axes} of the 3 axes, and minimumROIDimensions is {needed}."
            )
        count, least = np.count_nonzero(region.voxels), self._settings["minimumROISize"]
        if least and count <= least:
            raise InputError(f"The region has {count} voxels, and minimumROISize asks for over {least}.")
        return region
