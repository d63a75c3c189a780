"""Phantoms, recordings and outlines: what is refused, what counts, and what tables and cuts say."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from analysis.errors import InputError
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from analysis.ultrasound.frames import Frames
from tests.web.cast import run_jobs
from tests.web.importing import imported
from tests.web.sonography import box, outlined, phantom_for, phantom_frames, rf_file, tissue
from tests.web.test_cuts import changes, frozen, rows
from trialweb.audit.models import AuditEntry
from trialweb.exports import TABLES, Selection
from trialweb.jobs.models import Job
from trialweb.reads.services import accept_read
from trialweb.trials.patients import remove_timepoint
from trialweb.ultrasound import services
from trialweb.ultrasound.models import Recording, Spectra
from trialweb.ultrasound.stored import outline_warning
from trialweb.ultrasound.uploads import uploaded_frames

WHY = {"reason": "Site query"}
SIZES = "subject,visit,date,lesion,role,organ,size_mm\nP1,Baseline,2024-02-23,T1,target,Breast,30"


@pytest.fixture
def phantom(cast):
    return phantom_for(cast)


@pytest.fixture
def visits(cast):
    patient = cast.patient()
    return [cast.timepoint(patient, offset) for offset in (-7, 28)]


@pytest.fixture
def outlines(cast, phantom, visits):
    """The same scatterers, 6 dB brighter at follow-up."""
    made = [
        outlined(cast, visit, phantom, tissue(1, db)) for visit, db in zip(visits, (-41, -35), strict=True)
    ]
    run_jobs()
    return made


def table(cast, name="ultrasound"):
    return TABLES[name].rows(Selection.live(cast.statistician, cast.trial))


def test_a_known_rise_in_backscatter_reaches_the_table_of_changes(cast, outlines):
    (row,) = table(cast, "ultrasound-changes")
    assert (row["timepoint"], row["reader"], row["problem"]) == ("Day 28", "reader", None)
    assert [row["mbf"], row["aac"], row["ss"], row["ace"]] == pytest.approx([6, 6, 0, 0], abs=0.2)


def test_more_patients_cost_the_table_no_more_queries(cast, phantom, django_assert_max_num_queries):
    for code in "ABCDEFGH":
        visit = cast.timepoint(cast.patient(code), -7)
        visit.recordings.create(file=phantom.file, shape=phantom.shape, acquisition={}, scanner="Sonix")
    with django_assert_max_num_queries(22):
        assert len(table(cast)) == 8


def test_an_upload_keeps_the_samples_and_not_the_name(cast, client, phantom, visits):
    client.force_login(cast.coordinator)
    records = f"/api/v1/trials/{cast.trial.pk}/records"
    form = {"file": rf_file(tissue(1), "Surname.rf"), "phantom": phantom.pk}
    answer = client.post(f"{records}/timepoints/{visits[0].pk}/recordings", form).json()
    samples = np.load(BytesIO(client.get(f"{records}/recordings/{answer['id']}/samples").getvalue()))
    assert np.array_equal(samples, tissue(1).samples)
    assert "Surname" not in str([*Recording.objects.values(), *AuditEntry.objects.values()])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda good: rf_bytes(good)[:-100], "truncated|cut short"),
        (lambda good: rf_bytes(Frames(good.samples.clip(-200, 200), good.acquisition)), "clipped"),
        (lambda good: rf_bytes(Frames(good.samples * 0, good.acquisition)), "no echoes"),
        (lambda good: rf_bytes(Frames(good.samples, replace(good.acquisition, transmit_mhz=5))), "transmit"),
        (lambda good: rf_bytes(phantom_frames()), "phantom's frames"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_nothing_is_stored(cast, phantom, visits, spoil, cause):
    folder = Path(default_storage.location)
    before = set(folder.rglob("*"))
    with pytest.raises(InputError, match=cause):
        frames = uploaded_frames(ContentFile(spoil(tissue(1)), "sweep.rf"))
        services.add_recording(cast.coordinator, visits[0], frames, phantom=phantom)
    assert not Recording.objects.exists()
    assert set(folder.rglob("*")) == before


def test_frames_belong_to_one_visit_of_one_patient(cast, phantom, visits):
    def add(visit, seed=1):
        return services.add_recording(cast.coordinator, visit, tissue(seed), phantom=phantom)

    first = add(visits[0])
    assert add(visits[0]) == first
    with pytest.raises(InputError, match="already has a recording"):
        add(visits[0], seed=2)
    with pytest.raises(InputError, match="this patient's Baseline"):
        add(visits[1])
    with pytest.raises(InputError, match="another patient"):
        add(cast.timepoint(cast.patient("P2"), -7))
    with pytest.raises(InputError, match="so it stays"):
        remove_timepoint(cast.coordinator, visits[0])
    services.withdraw_recording(cast.coordinator, first, **WHY)
    assert add(visits[1]).timepoint == visits[1]


def test_a_stale_tab_does_not_overwrite_and_a_shallow_region_is_named_at_once(cast, outlines):
    old = outlines[0]
    assert not outline_warning(old)
    new = services.save_outline(cast.reader, old.recording, box(6), replaces=old.pk)
    assert "too shallow" in outline_warning(new)
    with pytest.raises(InputError, match="changed elsewhere"):
        services.save_outline(cast.reader, old.recording, box(), replaces=old.pk)
    assert table(cast)[0]["mbf"] is None
    run_jobs()
    assert "too shallow" in table(cast)[0]["problem"]
    assert "baseline has no values" in table(cast, "ultrasound-changes")[0]["problem"]


def test_a_new_phantom_replaces_every_result_of_the_old(cast, phantom, outlines):
    before = [row["ace"] for row in table(cast)]
    assert phantom_for(cast, scanner=" sonix") == phantom
    with pytest.raises(InputError, match="Give a reason"):
        phantom_for(cast, attenuation=0.886)
    with pytest.raises(InputError, match="Recordings are compared"):
        services.withdraw_phantom(cast.coordinator, phantom, **WHY)
    shallow = Frames(phantom_frames().samples[..., :900], phantom_frames().acquisition)
    with pytest.raises(InputError, match="does not suit"):
        services.register_phantom(cast.manager, cast.trial, shallow, scanner="Sonix", setting="Breast", **WHY)
    phantom_for(cast, attenuation=0.886, **WHY)
    assert [row["ace"] for row in table(cast)] == [None, None]
    run_jobs()
    assert [row["ace"] - 0.1 for row in table(cast)] == pytest.approx(before)


def test_visits_analysed_in_different_bands_give_no_change(cast, phantom, visits):
    outlined(cast, visits[0], phantom)
    outlined(cast, visits[1], phantom_for(cast, setting="Narrow", band_mhz=(4, 8)))
    run_jobs()
    (row,) = table(cast, "ultrasound-changes")
    assert row["mbf"] is None
    assert "another band" in row["problem"]


def test_a_job_that_runs_twice_stores_once(outlines):
    Job.objects.update(state="queued")
    run_jobs()
    assert Spectra.objects.count() == 2
    assert set(Job.objects.values_list("state", flat=True)) == {"succeeded"}


def test_one_reads_outlines_count_for_a_patient(cast, outlines):
    second = services.save_outline(cast.manager, outlines[1].recording, box(14))
    run_jobs()
    assert [row["reader"] for row in table(cast)] == ["reader", "reader"]
    with pytest.raises(InputError, match="another reader"):
        services.withdraw_outline(cast.reader, second, **WHY)
    accept_read(cast.manager, second.read, **WHY)
    assert [row["reader"] for row in table(cast)] == [None, "manager"]


@pytest.mark.parametrize("sizes_come_first", [True, False])
def test_imported_sizes_and_a_readers_outlines_both_count(cast, phantom, visits, sizes_come_first):
    steps = [lambda: outlined(cast, visits[0], phantom), lambda: imported(cast, SIZES)]
    for step in steps[:: -1 if sizes_come_first else 1]:
        step()
    run_jobs()
    assert [row["size_mm"] for row in table(cast, "measurements")] == [30]
    assert [row["reader"] for row in table(cast)] == ["reader"]


def test_a_cut_stops_at_its_cut_off_and_says_why_values_changed(cast, outlines):
    first = frozen(cast, 10, formats=("json",))
    assert [row["timepoint"] for row in rows(first, "ultrasound")] == ["Baseline"]
    assert rows(first, "ultrasound-changes") == []
    services.save_outline(cast.reader, outlines[0].recording, box(14), replaces=outlines[0].pk, **WHY)
    run_jobs()
    (change,) = changes(first, frozen(cast, 10, formats=("json",)), "amended")
    assert (change.item, change.why, change.who) == (
        "Ultrasound at Baseline on Sonix",
        "Site query",
        "reader",
    )
