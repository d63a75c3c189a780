"""Names, units and titles of the ultrasound features."""

TITLES = {
    "MBF": "Mid-band fit",
    "SS": "Spectral slope",
    "SI": "Spectral intercept",
    "ACE": "Attenuation coefficient estimate",
    "SAS": "Spacing among scatterers",
    "ASD": "Average scatterer diameter",
    "AAC": "Average acoustic concentration",
}
UNITS = {"MBF": "dB", "SS": "dB/MHz", "SI": "dB", "ACE": "dB/cm/MHz", "SAS": "mm", "ASD": "µm", "AAC": "dB"}
MEANS = tuple(TITLES)
MAPS = tuple(name for name in MEANS if name != "ACE")
TEXTURES = ("CON", "COR", "ENE", "HOM")
FEATURES = (*MEANS, *(f"{name}-{texture}" for name in MAPS for texture in TEXTURES))
