"""The patient's page, their report, and the trail behind a prediction."""

import hashlib
import re
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tests.web import tabled
from tests.web.cast import line_across, settle, trained_cast
from tests.web.importing import imported
from tests.web.tabular import enrol
from trialweb.predictions.design import Design
from trialweb.predictions.services import request_training
from trialweb.reads.mask_editing import accept_mask, redo_mask
from trialweb.reads.models import Mask, Measurement
from trialweb.reads.services import Observation, amend_finding
from trialweb.trials.models import CURRENT, Trial


def page(client, user, name, patient, *more, **query):
    client.force_login(user)
    return client.get(reverse(name, args=[patient.trial_id, patient.pk, *more]), query)


def trail(client, user, patient, number, **query):
    client.force_login(user)
    address = f"/api/v1/trials/{patient.trial_id}/models/{number}/trail"
    return client.get(address, {"patient": patient.code} | query)


def steps(step, kind):
    own = [step] if step["kind"] == kind else []
    return own + [each for source in step["sources"] for each in steps(source, kind)]


def thresholds(client, cast, patient):
    traces = page(client, cast.monitor, "patient", patient).context["burden"]["data"]
    return {each["name"]: each for each in traces if "threshold" in each["name"]}


class TestPage:
    def test_the_progression_threshold_follows_the_nadir(self, client, cast):
        patient = cast.patient()
        cast.typed(patient, {-5: 100, 56: 50, 112: 20, 168: 24})
        found = thresholds(client, cast, patient)
        assert found["PD threshold"]["x"] == [-5, 56, 112, 168]
        assert found["PD threshold"]["y"] == [120, 120, 60, 25]
        assert found["PR threshold"]["y"] == [70] * 4

    def test_the_criteria_that_define_progression_give_the_visible_thresholds(self, client, cast):
        Trial.objects.update(criteria=["RECIST1.1", "Choi"], pfs_criteria="Choi")
        patient = cast.patient()
        cast.typed(patient, {-5: 100, 56: 95})
        found = thresholds(client, cast, patient)
        shown = {name: each["y"][-1] for name, each in found.items() if each["visible"] is True}
        assert shown == {"PR threshold, Choi": 90, "PD threshold, Choi": 110}
        assert found["PR threshold, RECIST 1.1"]["y"][-1] == 70

    def test_a_lesions_pictures_share_one_scale_and_open_the_reading_room(self, client, cast):
        patient = cast.patient()
        lesion = cast.featured(cast.timepoint(patient, -5), 50, (1, 1, 1))
        cast.featured(cast.timepoint(patient, 56), 10, (1, 1, 1), lesion)
        html = page(client, cast.monitor, "patient", patient).text
        pictures = re.findall(r'<a href="([^"]+)"><img src="[^"]+field=(\d+)', html)
        assert pictures == [
            (f"/trials/{cast.trial.pk}/timepoints/{each.pk}/reads/{lesion.read_id}/#lesion={lesion.pk}", "85")
            for each in patient.timepoints.order_by("date")
        ]

    def test_a_read_of_sums_has_thresholds_and_says_why_it_has_no_lesions(self, client, cast):
        patient = cast.patient()
        tabled.read(patient, tabled.visits(patient, [None, None]), sums=[80, 50])
        assert thresholds(client, cast, patient)["PR threshold"]["y"] == [56, 56]
        assert "No single lesion is on record" in page(client, cast.monitor, "patient", patient).text

    @pytest.mark.parametrize("name", ["patient", "patient-report"])
    def test_queries_do_not_grow_with_visits_or_lesions(self, client, cast, name):
        def queries(code, visits, lesions):
            patient, known = cast.patient(code), [None] * lesions
            for visit in range(visits):
                timepoint = cast.timepoint(patient, 56 * visit - 5)
                known[0] = cast.featured(timepoint, 20, (1, 1, 1), known[0])
                for number in range(1, lesions):
                    known[number] = cast.target(
                        timepoint, Observation(size_mm=Decimal(20)), known[number]
                    ).lesion
            client.force_login(cast.manager)
            with CaptureQueriesContext(connection) as made:
                assert client.get(reverse(name, args=[cast.trial.pk, patient.pk])).status_code == 200
            return len(made)

        assert queries("few", 2, 1) == queries("many", 5, 2)


class TestReport:
    def test_it_names_its_revision_and_offers_no_navigation_or_changes(self, client, cast):
        patient = cast.patient("<b>P1")
        cast.typed(patient, {-5: 40, 56: 20})
        html = page(client, cast.reader, "patient-report", patient).text
        patient.refresh_from_db()
        revision = Trial.objects.get(pk=cast.trial.pk).revision
        assert f"trial revision {revision}, patient revision {patient.revision}" in html
        assert "50% below the baseline" in html
        assert not re.search("<nav|<form|data-live|own-call|<b>", html)

    def test_many_visits_are_split_to_fit_the_paper(self, client, cast):
        patient = cast.patient()
        tabled.read(patient, tabled.visits(patient, range(1, 350, 50)), lesions={"T1": [30] * 7})
        grids = page(client, cast.monitor, "patient-report", patient).context["grids"]
        assert [len(each["columns"]) for each in grids] == [5, 2]

    def test_a_read_that_is_not_accepted_says_so(self, client, cast):
        patient = cast.patient()
        read = tabled.read(patient, tabled.visits(patient, [1, 50]), "Second", accepted=False, sums=[30, 30])
        assert "not this one" in page(client, cast.monitor, "read-report", patient, read.pk).text


class TestTrailOfTables:
    def test_it_ends_at_the_import_that_wrote_the_row(self, client, cast):
        patient, *_ = enrol(cast.coordinator, cast.trial, 24)
        first, second = "subject,age\nP00,77\n", "subject,age\nP00,78\n"
        source = imported(cast, first)
        design = Design.of(
            "lasso-signature", outcome="progression-free", features="imported", covariates=["age"]
        )
        number = request_training(cast.statistician, cast.trial, design).number
        settle()
        imported(cast, "subject,smoker\nP00,yes\n")
        settle()
        assert trail(client, cast.manager, patient, number).json()["is_current"]
        imported(cast, second)
        root = trail(client, cast.manager, patient, number).json()
        [features], [covariates] = steps(root, "imported features"), steps(root, "covariates")
        assert features["is_current"] and not features["sources"]
        assert covariates["replaced_at"] and covariates["facts"]["values"] == {"age": 77}
        [origin] = covariates["sources"]
        assert origin["url"] == source.get_absolute_url()
        assert origin["facts"]["files_sha256"] == {"table1.csv": hashlib.sha256(first.encode()).hexdigest()}
        lacking = cast.patient("unscanned")
        settle()
        assert "No features have been imported." in page(client, cast.monitor, "patient", lacking).text
        # The import's file may hold other sites' patients.
        local = cast.member("local", "statistician", "North")
        assert steps(trail(client, local, patient, number).json(), "import") == []


class TestTrailOfMasks:
    @pytest.fixture(scope="class")
    @classmethod
    def cast(cls, django_db_setup, django_db_blocker):
        with trained_cast(django_db_blocker) as trained:
            yield trained

    @pytest.fixture
    def patient(self, cast):
        return cast.trial.patients.get(code="C00")

    @staticmethod
    def number(cast, features):
        return next(each.number for each in cast.trial.predictors.all() if each.design.features == features)

    def test_it_reaches_each_mask_and_scan(self, client, cast, patient):
        masks = Mask.objects.filter(measurement__timepoint__patient=patient).order_by("id")
        accept_mask(cast.reader, masks[0])
        settle()
        number = self.number(cast, "volume-density")
        root = trail(client, cast.statistician, patient, number).json()
        assert root["is_current"] and steps(root, "model")[0]["facts"]["seed"] == 1
        found = [(each["id"], each["facts"]["accepted_by"]) for each in steps(root, "mask")]
        assert found == [(masks[0].pk, "reader"), (masks[1].pk, "nobody")]
        assert [each["facts"]["size_mm"] for each in steps(root, "measurement")] == [40, 16]
        hashes = [each["facts"]["volume_sha256"] for each in steps(root, "scan")]
        assert hashes == [f"{each.measurement.scan.study_id:064}" for each in masks]
        html = page(client, cast.monitor, "prediction-trail", patient, number).text
        assert "is still current" in html and hashes[0] in html
        for link in set(re.findall(r'<a class="strong" href="([^"#]+)', html)):
            assert "timepoints" in link or client.get(link).status_code == 200

    def test_a_withdrawn_mask_is_marked_and_so_is_the_prediction(self, client, cast, patient):
        redo_mask(cast.reader, Mask.objects.filter(measurement__timepoint__patient=patient).latest("id"))
        number = self.number(cast, "volume-density")
        root = trail(client, cast.statistician, patient, number).json()
        assert [bool(each["replaced_at"]) for each in steps(root, "mask")] == [False, True]
        assert "may be out of date" in page(client, cast.monitor, "prediction-trail", patient, number).text
        for name in ("patient", "patient-report"):
            assert "data changed" in page(client, cast.monitor, name, patient).text

    def test_an_earlier_prediction_keeps_the_sizes_it_was_made_from(self, client, cast, patient):
        number = self.number(cast, "size")
        before = trail(client, cast.statistician, patient, number).json()
        assert before["is_current"]
        finding = Measurement.objects.get(CURRENT, timepoint__patient=patient, timepoint__name="Day 56")
        amend_finding(cast.reader, finding, reason="Redrawn", long_axis=line_across(19))
        Mask.objects.filter(measurement=finding).update(accepted_by=cast.reader)
        patient.jobs.filter(kind="segment").delete()
        settle()
        old = trail(client, cast.statistician, patient, number, prediction=before["id"]).json()
        new = trail(client, cast.statistician, patient, number).json()
        sizes = [
            [(each["facts"]["size_mm"], each["is_current"]) for each in steps(root, "measurement")]
            for root in (old, new)
        ]
        assert sizes == [[(40, True), (16, False)], [(40, True), (19, True)]]
        assert old["replaced_at"] and steps(old, "sums")[0]["caution"] and new["is_current"]

    def test_it_is_closed_to_other_sites_and_opens_no_other_patients_prediction(self, client, cast, patient):
        south, other = cast.member("south", "statistician", "South"), cast.trial.patients.get(code="C01")
        own = patient.predictions.get(predictor__number=1).pk
        assert "no-store" in trail(client, south, other, 1)["Cache-Control"]
        assert "no model with that number" in trail(client, south, other, 99).json()["detail"]
        assert trail(client, south, other, 1).status_code == 200
        assert trail(client, south, patient, 1).status_code == 404
        assert trail(client, south, other, 1, prediction=own).status_code == 404
        for asked in (own, "x", "9" * 30):
            assert page(client, south, "prediction-trail", other, 1, prediction=asked).status_code == 404
