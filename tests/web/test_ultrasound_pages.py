import json
from io import BytesIO

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from PIL import Image

from analysis.simulation.ultrasound import Medium
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from tests.web.cast import run_jobs
from tests.web.sweeps import BOX, analysed, recorded, sweep
from trialweb.trials.models import CURRENT
from trialweb.ultrasound.models import Outline, Recording
from trialweb.ultrasound.services import save_outline

NAMED = {"scanner": "Sonix", "setting": "Breast", "attenuation": 0.786}


@pytest.fixture
def ask(client, cast):
    def request(role, name, *arguments, query="", **posted):
        client.force_login(getattr(cast, role))
        address = reverse(name, args=[cast.trial.pk, *arguments]) + query
        return client.post(address, posted) if posted else client.get(address)

    return request


@pytest.fixture
def baseline(cast):
    return cast.timepoint(cast.patient(), -3)


def rf(frames, cut=None):
    return SimpleUploadedFile("frames.rf", rf_bytes(frames)[:cut])


def test_a_phantom_is_registered_replaced_and_withdrawn(ask, cast):
    assert "No phantom yet" in ask("coordinator", "phantoms").text
    first = ask("coordinator", "register-phantom", file=rf(sweep()), **NAMED).json()["id"]
    changed = {"attenuation": 0.5, "low_mhz": 4, "high_mhz": 8, "reason": "Certificate"}
    second = ask("coordinator", "replace-phantom", first, file=rf(sweep()), **changed).json()["id"]
    phantom = cast.trial.phantoms.get(CURRENT)
    assert (str(phantom), phantom.attenuation, phantom.band_mhz) == ("Sonix, Breast", 0.5, [4, 8])
    assert "4 to 8 MHz" in ask("monitor", "phantoms").text
    ask("coordinator", "withdraw-phantom", second, reason="Cracked")
    assert not cast.trial.phantoms.filter(CURRENT).exists()


def test_half_a_band_is_refused(ask):
    answer = ask("coordinator", "register-phantom", file=rf(sweep()), low_mhz=3, **NAMED)
    assert "both ends" in answer.json()["error"]


def test_phantoms_are_reached_from_scans_and_settings(ask, cast):
    link = f'href="{reverse("phantoms", args=[cast.trial.pk])}"'
    assert [link in ask("manager", name).text for name in ("inbox", "settings")] == [True, True]


def test_an_upload_before_any_phantom_leads_to_registering_one(ask, baseline):
    assert "First register a phantom" in ask("coordinator", "upload-recording", baseline.pk).text


def test_an_array_is_asked_for_its_acquisition_values(ask, baseline):
    phantom = ask("coordinator", "register-phantom", file=rf(sweep()), **NAMED).json()["id"]
    content = BytesIO()
    np.save(content, sweep(Medium(), 1).samples)

    def upload(**values):
        file = SimpleUploadedFile("frames.npy", content.getvalue())
        return ask(
            "coordinator", "upload-recording", baseline.pk, file=file, phantom=phantom, **values
        ).json()

    assert "sampling frequency" in upload()["error"]
    stored = Recording.objects.get(pk=upload(sampling_mhz=40, width_mm=7.2)["id"])
    assert stored.acquisition["line_spacing_mm"] == pytest.approx(0.15)


def test_a_truncated_file_stores_nothing(ask, baseline):
    phantom = ask("coordinator", "register-phantom", file=rf(sweep()), **NAMED).json()["id"]
    answer = ask("coordinator", "upload-recording", baseline.pk, file=rf(sweep(), -100), phantom=phantom)
    assert answer.status_code == 400
    assert not Recording.objects.exists()


def test_rf_frames_are_not_taken_for_dicom(ask, cast, baseline):
    assert (
        "scanner and setting" in ask("coordinator", "upload", baseline.pk, file=rf(sweep())).json()["error"]
    )
    assert not cast.trial.jobs.filter(patient=baseline.patient).exists()


def test_a_timepoint_opens_in_the_room_for_what_it_has(ask, cast, baseline):
    ultrasound, scans = (
        reverse(name, args=[cast.trial.pk, baseline.pk]) for name in ("ultrasound-room", "reading-room")
    )
    assert ask("reader", "ultrasound-room", baseline.pk).url == scans
    recorded(cast, baseline)
    assert ask("reader", "reading-room", baseline.pk).url == ultrasound
    assert ask("manager", "reading-room", baseline.pk, query="?own").url == f"{ultrasound}?own"
    assert ask("reader", "reading-room", baseline.pk, query="?lesions").status_code == 200
    cast.scan(baseline)
    assert f'href="{ultrasound}"' in ask("reader", "reading-room", baseline.pk).text
    assert f'href="{scans}?lesions"' in ask("reader", "ultrasound-room", baseline.pk).text


def test_a_frame_has_its_true_proportions(ask, cast, baseline):
    recording = recorded(cast, baseline)
    picture = Image.open(BytesIO(ask("monitor", "bmode-frame", recording.pk, 1).content))
    assert picture.width / picture.height == pytest.approx(7.2 / 19.712, rel=0.01)
    assert ask("monitor", "bmode-frame", recording.pk, 2).status_code == 404


def test_a_map_lies_inside_its_outline(ask, cast, baseline):
    spectra = analysed(cast, baseline)
    answer = ask("monitor", "parametric-map", spectra.pk, "MBF")
    across, depth = json.loads(answer["Map-Grid"]).values()
    values = np.frombuffer(answer.content, "<f4").reshape(2, across["count"], depth["count"])
    for axis, (low, high) in ((across, (1, 6)), (depth, (3, 18))):
        # A block is 2.4 mm a side, so its centre stops about 1.2 mm short of the outline.
        ends = axis["first"], axis["first"] + axis["step"] * (axis["count"] - 1)
        assert ends == pytest.approx((low + 1.2, high - 1.2), abs=0.35)
    assert np.nanmean(values[0]) == pytest.approx(spectra.values["MBF"], abs=0.01)
    assert np.isnan(values[1]).all()
    assert ask("monitor", "parametric-map", spectra.pk, "ACE").status_code == 404


def test_a_follow_up_shows_its_changes_and_the_patient_their_course(ask, cast, baseline):
    week = cast.timepoint(baseline.patient, 7)
    analysed(cast, baseline)
    analysed(cast, week, Medium(concentration_db=-29))
    rows = {row["name"]: row for row in ask("monitor", "ultrasound-room", week.pk).context["parameters"]}
    assert len(rows) == 31
    assert rows["MBF"]["change"] == pytest.approx(6, abs=2)
    title, course = ask("monitor", "patient", baseline.patient_id).context["courses"][0]
    assert (title, course["data"][0]["x"]) == ("Mid-band fit", ["Baseline", "Day 7"])
    assert course["data"][0]["y"] == [rows["MBF"]["before"], rows["MBF"]["now"]]


def test_another_scanners_baseline_is_not_compared(ask, cast, baseline):
    week = cast.timepoint(baseline.patient, 7)
    recorded(cast, baseline, scanner="Other")
    analysed(cast, week)
    page = ask("reader", "ultrasound-room", week.pk)
    assert page.context["room"]["baseline"] is None
    assert "the baseline has no recording on Sonix" in page.text


def test_a_second_reader_starts_from_an_empty_frame(ask, cast, baseline):
    analysed(cast, baseline)
    cast.second = cast.member("second", "reader")
    now = ask("second", "ultrasound-room", baseline.pk).context["room"]["now"]
    assert (now["polygons"], now["maps"]) == ([[], []], {})


@pytest.mark.parametrize("polygons", ["[", "{}", "[[], []]", "[[[0, 0], [90, 0], [0, 9]], []]"])
def test_a_bad_outline_is_refused(ask, cast, baseline, polygons):
    assert ask("reader", "save-outline", recorded(cast, baseline).pk, polygons=polygons).status_code == 400
    assert not Outline.objects.exists()


def test_an_outline_saved_in_another_tab_is_kept(ask, cast, baseline):
    recording = recorded(cast, baseline)
    save_outline(cast.reader, recording, [BOX, []])
    answer = ask("reader", "save-outline", recording.pk, polygons=json.dumps([[], BOX]))
    assert "changed elsewhere" in answer.json()["error"]


def test_a_region_too_shallow_is_named_in_the_room(ask, cast, baseline):
    save_outline(cast.reader, recorded(cast, baseline), [[[1, 3], [6, 3], [6, 8], [1, 8]], []])
    assert "too shallow" in ask("reader", "ultrasound-room", baseline.pk).text
    run_jobs()
    assert "attenuation" in ask("reader", "ultrasound-room", baseline.pk).context["now"].spectra.problem
    assert "no maps" in ask("reader", "patient", baseline.patient_id).text


def test_a_reader_withdraws_their_own_outline_alone(ask, cast, baseline):
    outline = save_outline(cast.reader, recorded(cast, baseline), [BOX, []])
    address = reverse("withdraw-outline", args=[cast.trial.pk, outline.pk])
    room = ask("reader", "ultrasound-room", baseline.pk).text
    assert "<progress" in room
    assert address in room
    assert address not in ask("monitor", "ultrasound-room", baseline.pk).text
    cast.second = cast.member("second", "reader")
    assert ask("second", "withdraw-outline", outline.pk, reason="Not mine").status_code == 404
    assert ask("reader", "withdraw-outline", outline.pk, reason="A cyst").status_code == 302
    assert ask("reader", "ultrasound-room", baseline.pk).context["now"].outline is None
