import json
from collections.abc import Iterable
from typing import Any

from django import forms

from analysis.ultrasound.frames import PHANTOM_ATTENUATION, Frames
from trialweb.dashboard.forms.fields import SuggestingInput, reason_field
from trialweb.ultrasound.models import Phantom
from trialweb.ultrasound.uploads import uploaded_frames

RF_SUFFIXES = (".rf", ".mha", ".mat", ".npy", ".npz")


class FramesForm(forms.Form):
    """A file of RF frames, and the acquisition values that it may lack."""

    asked_if_missing = ("sampling_mhz", "width_mm", "variable", "axes")

    file = forms.FileField(
        label="RF file",
        help_text="Ultrasonix .rf, MetaImage, MATLAB or NumPy.",
        widget=forms.FileInput({"accept": ",".join(RF_SUFFIXES)}),
        error_messages={"required": "Choose a file of RF frames.", "empty": "The file is empty."},
    )
    sampling_mhz = forms.FloatField(label="Sampling frequency (MHz)", required=False, min_value=0)
    width_mm = forms.FloatField(
        label="Frame width (mm)", required=False, min_value=0, help_text="Across all the lines of a frame."
    )
    variable = forms.CharField(
        label="Variable", required=False, max_length=80, help_text="If the file holds several arrays."
    )
    axes = forms.CharField(
        label="Axis order", required=False, max_length=40, help_text="Such as sample,line,frame."
    )

    def frames(self) -> Frames:
        values = self.cleaned_data
        given = {name: values[name] for name in self.asked_if_missing if values[name] not in (None, "")}
        return uploaded_frames(values["file"], **given)


class RecordingForm(FramesForm):
    def __init__(self, phantoms: Iterable[Phantom], *args: Any) -> None:
        super().__init__(*args)
        by_id = {str(each.pk): each for each in phantoms}
        self.fields["phantom"] = forms.TypedChoiceField(
            label="Scanner and setting",
            help_text="Gain and focus are in no file, so check that they were the phantom's.",
            choices=[*[("", "Choose…")] * (len(by_id) > 1), *by_id.items()],
            coerce=by_id.__getitem__,
            error_messages={
                "required": "Choose the scanner and setting.",
                "invalid_choice": "That phantom has been replaced or withdrawn. Reload the page.",
            },
        )


class PhantomForm(FramesForm):
    field_order = ["scanner", "setting", "file", "attenuation", "backscatter"]

    scanner = forms.CharField(max_length=80, help_text="One name for each machine and probe.")
    setting = forms.CharField(max_length=80, help_text="The preset that fixes gain, focus and depth.")
    attenuation = forms.FloatField(
        label="Attenuation (dB/cm/MHz)", initial=PHANTOM_ATTENUATION, help_text="From the phantom's maker."
    )
    backscatter = forms.FileField(
        label="Backscatter table",
        required=False,
        help_text="Optional CSV of MHz and 1/(cm sr). Without it, AAC is relative to the phantom.",
    )
    low_mhz = forms.FloatField(
        label="Band from (MHz)", required=False, help_text="Leave both empty to find it from the echoes."
    )
    high_mhz = forms.FloatField(label="Band to (MHz)", required=False)

    def __init__(self, scanners: Iterable[str], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["scanner"].widget = SuggestingInput(scanners)

    def clean(self) -> None:
        if (self.cleaned_data.get("low_mhz") is None) != (self.cleaned_data.get("high_mhz") is None):
            raise forms.ValidationError("Give both ends of the band, or neither.")

    @property
    def band_mhz(self) -> tuple[float, float] | None:
        low, high = self.cleaned_data["low_mhz"], self.cleaned_data["high_mhz"]
        return None if low is None else (low, high)


class ReplacementForm(PhantomForm):
    reason = reason_field()

    def __init__(self, old: Phantom, *args: Any) -> None:
        band = dict(zip(("low_mhz", "high_mhz"), old.band_mhz or (), strict=False))
        kept = {"scanner": old.scanner, "setting": old.setting, "attenuation": old.attenuation}
        super().__init__([], *args, initial=kept | band)
        self.fields["scanner"].disabled = self.fields["setting"].disabled = True
        if old.backscatter:
            self.fields[
                "backscatter"
            ].help_text = "The old phantom has one. Give it again if it still applies."


class PolygonsField(forms.CharField):
    """As JSON, for each frame, a list of (across, depth) in mm."""

    def clean(self, value: Any) -> Any:
        try:
            return json.loads(value)
        except (TypeError, ValueError, RecursionError):
            raise forms.ValidationError("The outline could not be read.") from None


class OutlineForm(forms.Form):
    polygons = PolygonsField()
    replaces = forms.IntegerField(required=False)
    reason = forms.CharField(required=False, max_length=500)
