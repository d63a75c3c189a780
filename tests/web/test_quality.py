from html import unescape

import numpy as np
import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse

from analysis.errors import InputError
from tests.analysis.imaging.dicom_studies import ct_series
from tests.analysis.imaging.test_voxel_files import nifti
from tests.web.test_scans import take_in, zipped
from trialweb.audit.models import AuditEntry
from trialweb.scans import quality
from trialweb.scans.services import scans_at
from trialweb.trials.services import change_settings


def test_a_failed_scan_is_measured_only_once_waived(cast, client):
    baseline = cast.timepoint(cast.patient(), -7)
    take_in(cast, baseline, zipped(ct_series((0, 12, 24), SliceThickness=12)))
    scan = scans_at(baseline).get()
    with pytest.raises(InputError, match="12 mm thick"):
        quality.check_readable(scan)
    with pytest.raises(PermissionDenied):
        quality.waive(cast.reader, scan, reason="Looks fine")
    with pytest.raises(InputError, match="reason"):
        quality.waive(cast.coordinator, scan, reason=" ")
    quality.waive(cast.coordinator, scan, reason="The mass is 80 mm")
    quality.check_readable(scan)
    assert AuditEntry.objects.first().reason == "The mass is 80 mm"
    client.force_login(cast.monitor)
    assert "QC fail, waived" in client.get(baseline.patient.get_absolute_url()).text


def test_thick_sagittal_slices_fail_in_a_nifti_file_too(cast):
    baseline = cast.timepoint(cast.patient(), -7)
    take_in(cast, baseline, nifti(affine=np.diag([12, 0.7, 0.7, 1])))
    ((_, why),) = quality.unreadable_scans(cast.trial, cast.trial.patients.all())
    assert "12 mm thick" in why


def test_what_is_wrong_with_every_scan_of_a_study_is_said_once(cast, client):
    baseline = cast.timepoint(cast.patient(), -70)
    take_in(cast, baseline, zipped([*ct_series((0, 12, 24), SliceThickness=12), *ct_series(series=3)]))
    thick, thin = (quality.quality_of(scan).findings for scan in scans_at(baseline))
    assert set(thick) & set(thin)
    client.force_login(cast.coordinator)
    page = unescape(client.get(baseline.patient.get_absolute_url()).text)
    assert {page.count(each) for each in (*thick, *thin, "Replace study")} == {1}


def test_a_changed_protocol_is_audited_and_shows_at_once(cast, client):
    scan = cast.scan(cast.timepoint(cast.patient(), -7))
    assert quality.quality_of(scan).verdict == "pass"
    client.force_login(cast.manager)
    values = {"thickness_mm": 1, "failing_thickness_mm": 2, "baseline_days": 5}
    client.post(reverse("imaging-protocol", args=[cast.trial.pk]), values | {"reason": "Amendment 2"})
    found = quality.quality_of(scan)
    assert (found.verdict, len(found.findings)) == ("fail", 2)
    assert AuditEntry.objects.first().after["baseline_days"] == 5


@pytest.mark.parametrize("others", [[], ct_series(series=3)], ids=["alone", "beside a sound series"])
def test_missing_slices_show_as_a_failure_that_names_the_gap(cast, client, others):
    baseline = cast.timepoint(cast.patient(), -7)
    take_in(cast, baseline, zipped([*ct_series((0, 2.5, 5, 12.5, 15, 17.5)), *others]))
    client.force_login(cast.reader)
    page = client.get(baseline.patient.get_absolute_url()).text
    assert "QC fail" in page
    assert "a gap of 7.5 mm between z = 5 and 12.5 mm" in page
    take_in(cast, baseline, zipped(ct_series((0, 2.5, 5, 7.5, 10, 12.5, 15, 17.5))))
    assert "QC fail" not in client.get(baseline.patient.get_absolute_url()).text


def test_the_real_portal_venous_scans_stay_readable(cast, shared_data):
    change_settings(cast.manager, cast.trial, reason="Protocol", scan_interval_days=70)
    patient = cast.patient()
    for name, offset in (("baseline", -7), ("followup", 70)):
        timepoint = cast.timepoint(patient, offset)
        take_in(cast, timepoint, (shared_data / "hcc-longitudinal" / f"{name}.zip").read_bytes())
        verdicts = {scan.proposed_phase: quality.quality_of(scan).verdict for scan in scans_at(timepoint)}
        assert verdicts == {"unenhanced": "deviation", "arterial": "pass", "portal-venous": "pass"}
