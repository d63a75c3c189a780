"""pyradiomics' five texture classes, on grey levels binned once and with their slow steps replaced.

These subclasses lean on the library's private steps, which is why its version is pinned exactly.
"""

import logging
import math
import threading
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from radiomics import cMatrices, glcm, gldm, glrlm, glszm, ngtdm
from skimage.measure import label
from threadpoolctl import ThreadpoolController

from analysis.errors import InputError
from analysis.features import neighbours
from analysis.features.lesion import Lesion

# Co-occurrence matrices grow with the square of this. The whole usual CT scale is 165 levels of 25 HU.
MAX_GREY_LEVELS = 1000
_EPSILON = np.spacing(1)
_NORMS = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}
_THREAD_POOLS = ThreadpoolController()
_THREAD_POOLS_LOCK = threading.Lock()


@dataclass(frozen=True, eq=False)
class GreyLevels:
    """A lesion in bins whose edges are multiples of the bin width. Its lowest bin is 1, and outside is 0."""

    image: NDArray[np.unsignedinteger]
    mask: NDArray[np.bool_]
    occupied: NDArray[np.intp]
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, lesion: Lesion, bin_width: float) -> Self:
        bins = np.floor(lesion.values / bin_width)
        if np.ptp(bins) >= MAX_GREY_LEVELS:
            raise InputError(
                f"The region's intensities run from {lesion.values.min():g} to {lesion.values.max():g}, over "
                f"the limit of {MAX_GREY_LEVELS} grey levels of width {bin_width:g}. Is the image in HU?"
            )
        return cls.within(lesion.mask, (bins - bins.min() + 1).astype(np.int32))

    @classmethod
    def within(cls, mask: NDArray[np.bool_], levels: NDArray[np.integer]) -> Self:
        image = np.zeros(mask.shape, np.min_scalar_type(int(levels.max())))
        image[mask] = levels
        counts = np.bincount(levels)
        return cls(image, mask, np.flatnonzero(counts), counts[counts > 0])


class Texture:
    """Stands in for the library's constructors, each of which copies and bins the image again."""

    logger = logging.getLogger(__name__)
    voxelBased = False

    def __init__(self, levels: GreyLevels, settings: dict[str, Any] | None = None, image: Any = None) -> None:
        """`settings` are the library's. A weightingNorm among them needs the ITK `image`, for its spacing."""
        self.imageArray, self.maskArray, self.level_counts = levels.image, levels.mask, levels.counts
        self.settings, self.inputImage = settings or {}, image
        self.symmetricalGLCM = self.settings.get("symmetricalGLCM", True)
        self.weightingNorm = self.settings.get("weightingNorm")
        self.gldm_a = self.settings.get("gldm_a", 0)
        self.coefficients: dict[str, Any] = {"grayLevels": levels.occupied, "Ng": int(levels.occupied[-1])}

    def features(self: Any, names: list[str]) -> dict[str, float]:
        # The library's own `execute` would turn any failure, even of memory, into a NaN.
        with np.errstate(invalid="ignore"):
            self._initCalculation()
            undefined = self.undefined(names)
            return {
                name: math.nan
                if name in undefined
                else np.real(getattr(self, f"get{name}FeatureValue")()).item()
                for name in names
            }

    def undefined(self, names: list[str]) -> list[str]:
        """The features that divide by zero here, for which the library would give 0, 1 or a million."""
        return []

    def _directions(self, distances: list[int] | None = None) -> NDArray[np.integer]:
        reach = np.array(distances or self.settings.get("distances", [1]))
        plane = self.settings.get("force2D", False), self.settings.get("force2Ddimension", 0)
        return cMatrices.generate_angles(np.array(self.imageArray.shape), reach, False, *plane)


class Cooccurrence(Texture, glcm.RadiomicsGLCM):
    def undefined(self, names: list[str]) -> list[str]:
        if not self.P_glcm.size:  # no two voxels touch
            return names
        varies = np.count_nonzero(self.coefficients["px"], axis=1).max() > 1
        return [] if varies else ["Correlation", "Imc1", "MCC"]

    def _calculateCoefficients(self) -> None:
        """As the library's, which scans the whole matrix once for every sum and difference of levels."""
        matrix, levels, top = self.P_glcm, self.coefficients["grayLevels"], self.coefficients["Ng"]
        i, j = levels[:, None], levels[None, :]
        self.coefficients.update(
            eps=_EPSILON,
            i=i.astype(float),
            j=j.astype(float),
            kValuesSum=np.arange(2.0, 2 * top + 1),
            kValuesDiff=np.arange(0.0, top),
            px=matrix.sum(2, keepdims=True),
            py=matrix.sum(1, keepdims=True),
            ux=np.sum(i[None, :, :, None] * matrix, (1, 2), keepdims=True),
            uy=np.sum(j[None, :, :, None] * matrix, (1, 2), keepdims=True),
            pxAddy=self._totals_by(i + j - 2, 2 * top - 1),
            pxSuby=self._totals_by(abs(i - j), top),
            HXY=-np.sum(matrix * np.log2(matrix + _EPSILON), (1, 2)),
        )

    def _totals_by(self, keys: NDArray[np.intp], count: int) -> NDArray[np.float64]:
        totals = np.zeros((1, count, self.P_glcm.shape[3]))
        for angle in range(totals.shape[2]):
            totals[0, :, angle] = np.bincount(keys.ravel(), self.P_glcm[0, :, :, angle].ravel(), count)
        return totals

    def _cluster_moment(self, power: int) -> np.float64:
        shares, sums = self.coefficients["pxAddy"][0], self.coefficients["kValuesSum"][:, None]
        return np.sum(shares * (sums - np.sum(shares * sums, axis=0)) ** power, axis=0).mean()

    def getClusterShadeFeatureValue(self) -> np.float64:
        return self._cluster_moment(3)

    def getClusterProminenceFeatureValue(self) -> np.float64:
        return self._cluster_moment(4)

    def getSumAverageFeatureValue(self) -> NDArray[np.float64]:
        # The library logs a warning here, for every lesion.
        return np.mean(self.coefficients["ux"] + self.coefficients["uy"], axis=(1, 2, 3))

    def getMCCFeatureValue(self) -> Any:
        if self.P_glcm.shape[1] <= 8 or not self.symmetricalGLCM:
            # With so few levels an eigenvalue can be zero, and the library's answer turns on its rounding.
            return super().getMCCFeatureValue()
        matrices = np.ascontiguousarray(np.moveaxis(self.P_glcm[0], -1, 0))
        margins = matrices.sum(axis=2, keepdims=True)
        # On a busy machine, BLAS threads waiting for each other make these small matrices 50 times slower.
        with _THREAD_POOLS_LOCK, _THREAD_POOLS.limit(limits=1, user_api="blas"):
            eigenvalues = np.linalg.eigvals(matrices / (margins * margins.mT + _EPSILON) @ matrices)
        return np.sqrt(np.sort(eigenvalues.real)[:, -2].clip(min=0)).mean()


class Dependence(Texture, gldm.RadiomicsGLDM):
    def _initCalculation(self) -> None:
        levels = self.coefficients["grayLevels"]
        counts = neighbours.dependence_counts(self.imageArray, self._directions(), self.gldm_a)
        occurring = np.flatnonzero(counts.any(axis=0))
        self.P_gldm = counts[np.ix_(levels - 1, occurring)][None]
        self.coefficients.update(
            Nz=self.P_gldm.sum((1, 2)),
            pd=self.P_gldm.sum(1),
            pg=self.P_gldm.sum(2),
            ivector=levels.astype(float),
            jvector=occurring + 1.0,
        )


class RunLength(Texture, glrlm.RadiomicsGLRLM):
    def _calculateMatrix(self, voxelCoordinates: None = None) -> NDArray[np.float64]:
        directions = self._directions([1])
        counts = neighbours.run_counts(self.imageArray, directions)[None, self.coefficients["grayLevels"] - 1]
        if self.weightingNorm is None:
            counts = counts[..., counts.any(axis=(0, 1, 2))]
        else:
            steps, order = directions * self.inputImage.GetSpacing()[::-1], _NORMS.get(self.weightingNorm)
            counts = np.sum(counts * (np.linalg.norm(steps, order, 1) if order else 1), 3, keepdims=True)
        runs = counts.sum((1, 2))
        self.coefficients["Nr"] = np.where(runs > 0, runs, np.nan)
        return counts


class SizeZone(Texture, glszm.RadiomicsGLSZM):
    def _initCalculation(self) -> None:
        """A column only for the sizes that occur: the library's has gigabytes of empty ones for a liver."""
        zone_of_voxel = self._zones()[self.maskArray] - 1
        sizes, columns = np.unique(np.bincount(zone_of_voxel), return_inverse=True)
        level_of_zone = np.empty(columns.size, dtype=np.int32)
        level_of_zone[zone_of_voxel] = self.imageArray[self.maskArray]
        levels = self.coefficients["grayLevels"]
        self.P_glszm = np.zeros((1, levels.size, sizes.size))
        np.add.at(self.P_glszm[0], (np.searchsorted(levels, level_of_zone), columns), 1.0)
        self.coefficients.update(
            Np=np.array([float(zone_of_voxel.size)]),
            Nz=np.array([float(columns.size)]),
            ps=self.P_glszm.sum(1),
            pg=self.P_glszm.sum(2),
            ivector=levels.astype(float),
            jvector=sizes.astype(float),
        )

    def _zones(self) -> NDArray[np.intp]:
        if not self.settings.get("force2D"):
            return label(self.imageArray, connectivity=3)
        # An empty plane between each two keeps their zones apart.
        axis = self.settings["force2Ddimension"]
        planes = np.arange(self.imageArray.shape[axis])
        return label(np.insert(self.imageArray, planes, 0, axis), connectivity=3).take(2 * planes + 1, axis)


class ToneDifference(Texture, ngtdm.RadiomicsNGTDM):
    def _calculateMatrix(self, voxelCoordinates: None = None) -> NDArray[np.float64]:
        levels = self.coefficients["grayLevels"]
        differences = neighbours.tone_differences(self.imageArray, self._directions())
        return np.column_stack([self.level_counts, differences[levels - 1], levels])[None]

    def undefined(self, names: list[str]) -> list[str]:
        shares, differences, levels = (self.coefficients[key] for key in ("p_i", "s_i", "ivector"))
        denominators = {
            "Busyness": np.ptp(levels * shares),
            "Coarseness": differences.sum(),
            "Contrast": levels.size - 1,
            "Strength": differences.sum(),
        }
        return [name for name, denominator in denominators.items() if denominator == 0]


TEXTURES: dict[str, type[Texture]] = {
    "glcm": Cooccurrence,
    "gldm": Dependence,
    "glrlm": RunLength,
    "glszm": SizeZone,
    "ngtdm": ToneDifference,
}
