"""Run by ultrasound.py under an interpreter that has itk-ultrasound. Its arguments are two .npy frames."""

import json
import sys
import time
from types import SimpleNamespace

import itkConfig
import numpy as np

# These filters need none of the default factories, which are slow to load.
itkConfig.DefaultFactoryLoading = False

import itk  # noqa: E402

# itk-bsplinegradient 0.3.0, which serves elastography alone, crashes as it loads. Mark it as loaded.
sys.modules["itk.BSplineGradientPython"] = SimpleNamespace(__templates_loaded=True)

# Its transform needs a length with small factors: 128 is the nearest to 123. It takes 10 lines each side.
WINDOW, STEP, SIDE_LINES = 128, 7, 10


def spectra_of(frame, reference=None):
    sides = itk.image_from_array(np.full(frame.shape, SIDE_LINES, np.uint8))
    support = itk.Spectra1DSupportWindowImageFilter.New(sides, FFT1DSize=WINDOW, Step=STEP)
    support.UpdateLargestPossibleRegion()
    image = itk.image_from_array(frame)
    kinds = type(image), type(support.GetOutput()), itk.VectorImage[itk.F, 2]
    spectra = itk.Spectra1DImageFilter[kinds].New(image)
    spectra.SetSupportWindowImage(support.GetOutput())
    if reference is not None:
        spectra.SetReferenceSpectraImage(reference)
    spectra.UpdateLargestPossibleRegion()
    return spectra.GetOutput()


def maps_of(frame, reference):
    fit = itk.BackscatterImageFilter[itk.VectorImage[itk.F, 2], itk.Image[itk.F, 2]].New()
    fit.SetInput(spectra_of(frame, reference))
    fit.SetSamplingFrequencyMHz(40)
    fit.SetFrequencyBandStartMHz(3)
    fit.SetFrequencyBandEndMHz(8)
    fit.UpdateLargestPossibleRegion()
    return itk.array_from_image(fit.GetOutput(0))


itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
frame, phantom = (np.load(path) for path in sys.argv[1:])
reference = spectra_of(phantom)
runs = []
for _ in range(3):
    cpu, wall = time.process_time(), time.perf_counter()
    level = maps_of(frame, reference)
    runs.append((time.process_time() - cpu, time.perf_counter() - wall))
print(json.dumps({"seconds": min(runs), "level_db": float(10 * np.log10(level).mean())}))
