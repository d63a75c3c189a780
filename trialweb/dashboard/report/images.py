"""What is known of the scans and masks, or the ultrasound, behind a model's current predictions."""

from trialweb.dashboard.report.phrases import counted, spread, versions
from trialweb.dashboard.wording import features_label
from trialweb.predictions.design import ULTRASOUND
from trialweb.predictions.models import Predictor
from trialweb.reads.models import FeatureSet
from trialweb.trials.models import CURRENT
from trialweb.ultrasound.models import Spectra

STOCK_SETS = ("pyradiomics", "liver")
STOCK_SETTINGS = "The defaults of pyradiomics: bins 25 HU wide, 3D neighbourhoods, no resampling or filter."


def image_facts(predictor: Predictor) -> dict[str, str]:
    """All empty for imported features, whose making only the authors know."""
    if predictor.design.features == ULTRASOUND:
        return _ultrasound_facts(predictor)
    used = FeatureSet.objects.filter(predictions__in=predictor.predictions.filter(CURRENT))
    sets = list(used.select_related("mask__measurement__scan", "parameter_file").defer("values"))
    if not sets:
        return dict.fromkeys(("imaging", "segmentation", "extraction", "extraction_settings"), "")
    masks = {each.mask for each in sets if each.mask}
    scans = {mask.measurement.scan for mask in masks if mask.measurement.scan}
    imaging = (
        counted("Scans", (f"{each.modality}, {each.get_phase_display().lower()}" for each in scans)),
        counted("Scanners", (each.scanner for each in scans)),
        spread("Slice spacing in mm", [each.grid["spacing"][0] for each in scans]),
        spread("Pixel size in mm", [each.grid["spacing"][2] for each in scans]),
    )
    origins = (
        "made or accepted by a reader" if each.is_readers else "automatic and unreviewed" for each in masks
    )
    return {
        "imaging": " ".join(filter(None, imaging)),
        "segmentation": counted("3D masks of target lesions", origins),
        "extraction": f"Extracted with {versions(each.versions for each in sets) or 'trialweb'}.",
        "extraction_settings": _settings(predictor, sets[0]),
    }


def _settings(predictor: Predictor, stored: FeatureSet) -> str:
    if stored.parameter_file:
        return f"The trial's own pyradiomics parameter file:\n{stored.parameter_file.text}"
    if predictor.design.features in STOCK_SETS:
        return STOCK_SETTINGS
    title = features_label(predictor.trial, predictor.design.features)
    return f"The fixed settings of the set “{title}”, as trialweb's documentation of features gives them."


def _ultrasound_facts(predictor: Predictor) -> dict[str, str]:
    used = Spectra.objects.filter(predictions__in=predictor.predictions.filter(CURRENT))
    results = list(used.select_related("phantom", "outline").defer("values"))
    settings = (
        ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in each.settings.items())
        for each in results
    )
    return {
        "imaging": counted(
            "Ultrasound RF recordings by scanner and setting", (str(each.phantom) for each in results)
        ),
        "segmentation": spread(
            "Frames with a reader's 2D outline of the tumour, per recording",
            [sum(map(bool, each.outline.polygons)) for each in results],
        ),
        "extraction": "Spectra were normalised by a reference phantom of the same scanner and setting, "
        f"with {versions(each.versions for each in results) or 'trialweb'}.",
        "extraction_settings": counted(
            "Recordings by settings (attenuation in dB/cm/MHz, band in MHz, windows in mm)", settings
        ),
    }
