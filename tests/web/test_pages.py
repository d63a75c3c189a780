import json
import re
from decimal import Decimal
from io import BytesIO

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from PIL import Image

from analysis.imaging.pictures import OUTLINE_COLOUR
from tests.web.cast import ball_volume, day, run_jobs
from trialweb.jobs.models import Job
from trialweb.reads.models import Measurement
from trialweb.scans.uploads import upload_study
from trialweb.trials.models import CURRENT
from trialweb.trials.patients import add_timepoint


@pytest.fixture
def url(cast):
    return lambda name, *arguments: reverse(name, args=[cast.trial.pk, *arguments])


def figures(response):
    found = re.findall(r'<figure[^>]*><script type="application/json">(.*?)</script>', response.text)
    return [json.loads(each) for each in found]


def test_the_patient_page_plots_the_sums_and_gives_the_arithmetic(client, cast):
    patient = cast.patient()
    cast.typed(patient, {-5: 60, 56: 30, 112: 40})
    cast.typed(patient, {-5: 40, 56: 20, 112: 25})
    client.force_login(cast.monitor)
    response = client.get(patient.get_absolute_url())
    total = figures(response)[0]["data"][-1]
    assert (total["x"], total["y"]) == ([-5, 56, 112], [100, 50, 65])
    assert total["text"] == ["", "PR, irPR", "PD, irPD"]
    assert "30% and 15 mm above the nadir of 50 mm" in response.text


def test_markup_in_names_stays_text_in_pages_and_plots(client, cast, url):
    markup = '<a href="//x">A</a>'
    patient = cast.patient(markup, site=markup, arm=markup)
    add_timepoint(cast.coordinator, patient, name=markup, date=day(56))
    cast.typed(patient, {-5: 60, 56: 30})
    client.force_login(cast.manager)
    for address in (
        patient.get_absolute_url(),
        *map(url, ("patient-list", "add-patient", "audit", "models")),
    ):
        assert markup not in client.get(address).text
    labels = figures(client.get(patient.get_absolute_url()))[0]["data"][-1]["customdata"]
    assert labels[1] == '&lt;a href="//x"&gt;A&lt;/a&gt;'


def test_the_patient_list_takes_no_more_queries_for_more_patients(client, cast, url):
    client.force_login(cast.monitor)

    def queries_after_adding(codes):
        for code in codes:
            cast.typed(cast.patient(code, site="North"), {-5: 60, 56: 30})
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url("patient-list")).status_code == 200
        return len(queries)

    assert queries_after_adding("A") == queries_after_adding("BCDEF")


def test_a_date_that_could_be_two_days_is_refused(client, cast, url):
    client.force_login(cast.coordinator)
    response = client.post(url("add-patient"), {"code": "P1", "treatment_start": "01/02/2024"})
    assert "year-month-day" in response.text
    assert not cast.trial.patients.exists()


def test_editing_a_patient_keeps_what_was_not_touched(client, cast, url):
    patient = cast.patient(site="North", arm="A", pfs_days=200, pfs_event=False)
    client.force_login(cast.coordinator)
    shown = client.get(url("change-patient", patient.pk)).context["form"]
    values = {field.name: "" if field.value() is None else str(field.value()) for field in shown}
    client.post(url("change-patient", patient.pk), values | {"death": "2024-12-01", "reason": "Notified"})
    course = patient.courses.get(CURRENT)
    assert (course.treatment_start, course.pfs_days, course.pfs_event) == (day(0), 200, False)
    assert (str(course.death), course.patient.site.name) == ("2024-12-01", "North")


def test_a_form_opened_earlier_does_not_erase_a_date_of_death(client, cast, url):
    patient = cast.patient()
    client.force_login(cast.coordinator)
    seen = client.get(url("change-patient", patient.pk)).context["seen"]
    cast.correct(patient, death=day(100))
    values = {"code": "P1", "arm": "B", "treatment_start": day(0), "reason": "Arm", "seen": seen}
    assert "changed elsewhere" in client.post(url("change-patient", patient.pk), values).text
    assert patient.courses.get(CURRENT).death == day(100)


def test_a_new_lesion_is_back_dated_only_with_a_reason(client, cast, url):
    patient = cast.patient()
    cast.typed(patient, {-5: 60, 56: 30, 112: 30})
    earlier, later = patient.timepoints.order_by("date")[1:]
    client.force_login(cast.reader)
    client.post(url("save-finding", later.pk), {"lesion": "new", "organ": "Brain", "status": "present"})
    values = {"lesion": patient.reads.get().lesions.get(name="N1").pk, "status": "present"}
    assert "first seen later" in client.post(url("save-finding", earlier.pk), values).json()["error"]
    assert client.post(url("save-finding", earlier.pk), values | {"reason": "Missed"}).status_code == 200


def test_a_study_of_another_person_is_pointed_out(client, cast):
    patient, stranger = cast.patient(), cast.patient("P2")
    cast.scan(cast.timepoint(patient, -5))
    upload_study(cast.coordinator, cast.timepoint(patient, 56), cast.study(cast.timepoint(stranger, 56)))
    run_jobs()
    client.force_login(cast.monitor)
    assert client.get(patient.get_absolute_url()).text.count("of the same person") == 1


@pytest.mark.parametrize("address", ["/api/v1/", "/api/v1/trials/", "/api/v2/trials"])
def test_a_wrong_api_address_is_answered_in_json(client, address):
    response = client.get(address)
    assert response.status_code == 404
    assert "/api/v1/trials" in response.json()["detail"]


def test_a_slice_is_served_with_its_own_values(client, cast, url):
    timepoint = cast.timepoint(cast.patient(), -5)
    scan = cast.scan(timepoint)
    client.force_login(cast.reader)
    served = np.frombuffer(client.get(url("scan-slice", scan.pk, 0, 5)).content, "<i2").reshape(48, 64)
    assert np.array_equal(served, ball_volume(24, seed=timepoint.pk).voxels[5])
    run = np.frombuffer(client.get(url("scan-slice", scan.pk, 0, 4), {"count": 3}).content, "<i2")
    assert np.array_equal(run.reshape(3, 48, 64)[1], served)
    assert client.get(url("scan-slice", scan.pk, 0, 16)).status_code == 404


def test_a_lesion_picture_has_its_outline_at_true_proportions(client, cast, url):
    measurement = cast.drawn(cast.patient(), {-5: 24}).measurements.get()
    client.force_login(cast.reader)
    picture = Image.open(BytesIO(client.get(url("lesion-picture", measurement.pk), {"field": 48}).content))
    rows, columns = np.nonzero((np.asarray(picture) == OUTLINE_COLOUR).all(axis=-1))
    # 24 mm in the middle of a 48 mm field runs from a quarter to three quarters of the picture.
    edges = np.array([rows.min(), rows.max(), columns.min(), columns.max()]) / picture.width
    assert edges == pytest.approx([0.25, 0.75, 0.25, 0.75], abs=0.03)


@pytest.fixture
def draw(client, cast, url):
    scan = cast.scan(cast.timepoint(cast.patient(), -5))
    client.force_login(cast.reader)
    values = {"lesion": "target", "organ": "Liver", "status": "measured", "scan": scan.pk}
    address = url("save-finding", scan.study.timepoint_id)
    return lambda line, **others: client.post(address, values | {"long_axis": line} | others)


def test_the_server_measures_the_line_whatever_size_the_browser_sends(draw):
    # 12 rows of 1.25 mm and 20 columns of 1 mm: 15, 20, 25.
    assert draw("[[8, 18, 22], [8, 30, 42]]", size_mm="99").status_code == 200
    assert Measurement.objects.get().size_mm == Decimal(25)


def test_a_better_line_over_a_lesion_does_not_add_it_again(draw):
    draw("[[8, 24, 20], [8, 24, 44]]")
    assert "lies on T1" in draw("[[8, 15, 32], [8, 34, 33]]").json()["error"]
    assert draw("[[8, 24, 46], [8, 24, 60]]").status_code == 200


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[[8, 24, 20], [8, 24, 70]]", "outside the scan"),
        ("[[16, 24, 20], [16, 24, 40]]", "outside the scan"),
        ("[[8, 24, 20], [9, 24, 40]]", "same slice"),
        ("[[8, 24, 20], [8, 24, 20.5]]", "under 1 mm"),
        ("[[8, 24, 20], [8, 24, NaN]]", "two points"),
        ("[[8, 24], [8, 24]]", "two points"),
        ('{"a": 1}', "two points"),
        pytest.param("[" * 50_000, "two points", id="nested"),
    ],
)
def test_a_bad_line_is_refused_by_name_and_leaves_nothing(draw, cast, line, cause):
    response = draw(line)
    assert response.status_code == 400
    assert cause in response.json()["error"]
    assert not cast.trial.patients.get().reads.exists()


def test_a_reader_starts_unprompted_and_a_manager_sees_the_accepted_read(client, cast, url):
    patient = cast.patient()
    cast.typed(patient, {-5: "61.5"}, reader=cast.manager)
    room = url("reading-room", patient.timepoints.get().pk)
    client.force_login(cast.reader)
    assert "61.5" not in client.get(room).text
    client.force_login(cast.monitor)
    assert "61.5" in client.get(room).text


def test_the_jobs_page_leaves_out_finished_checks_of_the_models(client, cast, url):
    cast.scan(cast.timepoint(cast.patient(), -5))
    client.force_login(cast.coordinator)
    for state, count in (("failed", 1), ("succeeded", 0)):
        Job.objects.update(kind="refresh_models", state=state)
        page = client.get(url("jobs")).context
        assert page["total"] == len(page["shown"]) == count


def test_a_failed_job_can_be_retried_from_the_jobs_page(client, cast, url):
    cast.scan(cast.timepoint(cast.patient(), -5))
    Job.objects.update(state="failed", message="The disk is full.")
    client.force_login(cast.coordinator)
    assert "The disk is full." in client.get(url("jobs")).text
    client.post(url("retry-job", Job.objects.get().pk))
    assert Job.objects.get().state == "queued"
