from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.utils import timezone

from analysis.errors import InputError
from analysis.tables.templates import TEMPLATES
from analysis.tables.writing import csv_text
from tests.web.cast import day, run_jobs
from tests.web.importing import imported, upload, worked
from tests.web.tabular import put_features
from trialweb.audit.models import AuditEntry
from trialweb.imports import services
from trialweb.imports.closing import discard_abandoned_imports
from trialweb.imports.withdrawing import withdraw_imported_lesion, withdraw_imported_visit
from trialweb.jobs.models import Job
from trialweb.reads.cases import load_case
from trialweb.reads.models import Lesion, Measurement, RecordedCall
from trialweb.trials.models import CURRENT, Course, Patient, Timepoint

PATIENTS = """subject,site,arm,treatment_start,death_date,age
007,North,Placebo,2024-03-01,,61
008,South,Drug,2024-03-01,2024-08-01,54
"""
SIZES = """subject,visit,date,lesion,role,organ,diameter_mm
007,Baseline,2024-02-26,T1,target,liver,100
007,Week 8,2024-04-26,T1,target,liver,50
007,Week 16,2024-06-21,T1,target,liver,65
008,Baseline,2024-02-26,T1,target,lung,27.0
008,Week 8,2024-04-26,T1,target,lung,32.4
"""


def case_of(code):
    return load_case(Patient.objects.get(code=code))


def calls(code, criteria="RECIST1.1"):
    return [call.response for call in case_of(code).review.assessment(criteria).visits]


def clinical_rows():
    return [
        model.objects.count() for model in (Patient, Course, Timepoint, Lesion, Measurement, RecordedCall)
    ]


def test_a_preview_counts_what_would_be_added_and_writes_nothing(cast):
    source = upload(cast, PATIENTS, SIZES)
    added = {kind: count["added"] for kind, count in source.preview["counts"].items()}
    assert source.state == "ready"
    assert (added["patient"], added["visit"], added["lesion"], added["finding"]) == (2, 5, 2, 5)
    assert clinical_rows() == [0] * 6


def test_applied_tables_give_calls_and_pfs(cast):
    source = upload(cast, PATIENTS, SIZES)
    services.request_apply(cast.coordinator, source)
    assert worked(source).state == "applied"
    assert (calls("007"), calls("008")) == (["PR", "PD"], ["PD"])
    case = case_of("007")
    assert (case.pfs.days, case.pfs.event, case.patient.site.name) == (113, True, "North")
    assert case.patient.covariates.get().values == {"age": 61}


@pytest.mark.parametrize("order", [(PATIENTS, SIZES), (SIZES, PATIENTS)])
def test_tables_may_come_one_at_a_time_in_either_order(cast, order):
    for table in order:
        imported(cast, table)
    assert (calls("007"), case_of("007").pfs.days) == (["PR", "PD"], 113)


def test_the_same_tables_again_change_nothing(cast):
    imported(cast, PATIENTS, SIZES)
    rows = clinical_rows()
    cast.trial.refresh_from_db()
    again = imported(cast, PATIENTS, SIZES)
    assert (again.preview["counts"], clinical_rows()) == ({}, rows)
    assert again.trial.revision == cast.trial.revision


@pytest.mark.parametrize("name", TEMPLATES)
def test_each_template_imports_as_it_is_and_then_changes_nothing(cast, name):
    table = csv_text(list(TEMPLATES[name].columns), TEMPLATES[name].example_rows)
    assert imported(cast, table).preview["counts"]
    assert imported(cast, table).preview["counts"] == {}


def test_a_corrected_size_supersedes_the_old_one_on_the_record(cast):
    imported(cast, PATIENTS, SIZES)
    source = imported(cast, SIZES.replace("liver,65", "liver,52.5"))
    change = {
        "patient": "007",
        "what": "T1 at Week 16",
        "before": "measured, 65 mm",
        "after": "measured, 52.5 mm",
    }
    assert source.preview["changes"] == [change]
    assert calls("007") == ["PR", "PR"]
    assert Measurement.objects.exclude(CURRENT).get().size_mm == 65
    entry = AuditEntry.objects.filter(action="values imported").first()
    assert (entry.actor, entry.reason) == (cast.coordinator, f"import {source.pk}")
    assert (entry.before, entry.after) == (
        {"T1 at Week 16": change["before"]},
        {"T1 at Week 16": change["after"]},
    )


def test_the_preview_names_the_calls_and_pfs_that_would_be_overturned(cast):
    imported(cast, PATIENTS, SIZES)
    found = upload(cast, SIZES.replace("liver,65", "liver,52.5")).preview["overturned"]
    assert [tuple(each.values()) for each in found] == [
        ("007", "RECIST 1.1 call at Week 16", "PD", "PR"),
        ("007", "PFS", "113 days, event", "113 days, censored"),
    ]


def test_a_visit_or_lesion_imported_by_mistake_can_be_withdrawn(cast):
    imported(cast, PATIENTS, SIZES)
    case = case_of("007")
    withdraw_imported_visit(cast.coordinator, case.read, case.timepoints[2], reason="Another patient's")
    assert calls("007") == ["PR"]
    withdraw_imported_lesion(cast.coordinator, case.lesions[0], reason="Renamed")
    imported(
        cast, SIZES.replace("007,Baseline,2024-02-26,T1", "007,Baseline,2024-02-26,L1").split("007,Week")[0]
    )
    assert [lesion.name for lesion in case_of("007").lesions] == ["L1"]
    with pytest.raises(InputError, match="their own read"):
        withdraw_imported_lesion(cast.coordinator, cast.typed(cast.patient(), {-5: 30}), reason="No")


def test_a_withdrawn_visits_features_go_with_its_last_read(cast):
    rows = "".join(f"P1,{name},Baseline,-3,50\nP1,{name},Week 8,57,45\n" for name in "AB")
    imported(cast, f"subject,reader,visit,study_day,diameter_mm\n{rows}")
    case = case_of("P1")
    for timepoint in case.timepoints:
        put_features(case.patient, {"entropy": 1.5}, timepoint)
    for read, left in zip(case.patient.reads.all(), ({"Baseline", "Week 8"}, {"Baseline"}), strict=True):
        withdraw_imported_visit(cast.coordinator, read, case.timepoints[1], reason="Another patient's")
        assert {row.timepoint.name for row in case.patient.imported_features.filter(CURRENT)} == left


def test_criteria_that_a_lesion_table_names_are_added_to_the_trial(cast):
    imported(cast, "subject,criteria,study_day,diameter_mm\nP1,Choi,-3,50\nP1,Choi,57,45")
    assert calls("P1", "Choi") == ["PR"]
    assert "Choi" in case_of("P1").trial.criteria


def test_a_corrected_organ_keeps_the_lesions_findings(cast):
    imported(cast, PATIENTS, SIZES)
    imported(cast, SIZES.replace("liver", "spleen"))
    assert ([lesion.organ for lesion in case_of("007").lesions], calls("007")) == (["spleen"], ["PR", "PD"])
    assert Measurement.objects.filter(CURRENT).count() == 5


def test_a_blank_cell_erases_nothing_and_spellings_join(cast):
    imported(cast, PATIENTS)
    imported(cast, "subject,site,arm,death_date\n008,,,\n009,NORTH,placebo,")
    assert str(case_of("008").course.death) == "2024-08-01"
    assert (case_of("009").patient.arm, cast.trial.sites.count()) == ("Placebo", 2)


def test_a_problem_stops_the_whole_import_until_its_row_is_excluded(cast):
    source = upload(cast, PATIENTS, SIZES + "008,Week 16,2024-06-21,T1,target,lung,big\n", apply=True)
    (problem,) = source.problems
    assert (problem["sheet"], problem["rows"], problem["column_name"]) == ("table2.csv", [7], "diameter_mm")
    assert clinical_rows() == [0] * 6
    with pytest.raises(InputError, match="still has problems"):
        services.request_apply(cast.coordinator, source)

    services.exclude_rows(cast.coordinator, source, {"table2.csv": {7}}, reason="Query sent to the site")
    services.request_apply(cast.coordinator, worked(source))
    assert (worked(source).state, calls("008")) == ("applied", ["PD"])
    entry = AuditEntry.objects.get(action="import rows excluded")
    assert (entry.after, entry.reason) == ({"sheet": "table2.csv", "rows": "7"}, "Query sent to the site")


def test_an_ambiguous_date_is_asked_about(cast):
    source = upload(cast, "subject,treatment_start\nP1,01/02/2024", apply=True)
    assert [(problem["column"], problem["option"]) for problem in source.problems] == [(1, "order")]
    mappings = source.sheet_mappings
    mappings["table1.csv"].columns[1].options["order"] = "dmy"
    services.change_mappings(cast.coordinator, source, mappings)
    services.request_apply(cast.coordinator, worked(source))
    worked(source)
    assert str(case_of("P1").course.treatment_start) == "2024-02-01"


def test_a_failure_part_way_leaves_nothing_and_can_be_retried(cast, monkeypatch):
    monkeypatch.setattr(Measurement, "values_of", lambda finding: 1 / 0)
    source = upload(cast, PATIENTS, SIZES, apply=True)
    assert (source.state, source.job.retryable, clinical_rows()) == ("failed", True, [0] * 6)
    assert default_storage.exists(source.files[0]["stored"])


def test_only_what_was_previewed_is_applied(cast):
    source = upload(cast, PATIENTS)
    services.request_apply(cast.coordinator, source)
    cast.patient("007", arm="Drug")
    source = worked(source)
    assert (source.state, Patient.objects.count()) == ("ready", 1)
    assert {"patient": "007", "what": "Arm", "before": "Drug", "after": "Placebo"} in source.preview[
        "changes"
    ]


def test_a_persons_read_is_untouched_and_stays_accepted(cast):
    cast.typed(cast.patient("007"), {-4: 40, 56: 41})
    imported(cast, SIZES)
    patient = Patient.objects.get(code="007")
    assert (calls("007"), patient.reads.count(), patient.timepoints.count()) == (["SD"], 2, 3)
    assert imported(cast, SIZES).preview["counts"] == {}


def test_a_death_before_a_stored_scan_is_a_problem(cast):
    cast.typed(cast.patient("007"), {-4: 40, 56: 41})
    source = upload(cast, f"subject,death_date\n007,{day(30)}")
    assert [problem["rows"] for problem in source.problems] == [[2]]


def test_sums_under_other_criteria_add_those_criteria_to_the_trial(cast):
    imported(
        cast, "subject,visit,study_day,criteria,sum_mm\nP1,Baseline,-3,mRECIST,44.5\nP1,Week 8,57,mRECIST,0"
    )
    cast.trial.refresh_from_db()
    assert (cast.trial.criteria, calls("P1", "mRECIST")) == (["RECIST1.1", "irRECIST", "mRECIST"], ["CR"])
    assert RecordedCall.objects.order_by("sum_mm").last().sum_mm == Decimal("44.5")


def test_a_member_of_one_site_cannot_import_for_another(cast):
    imported(cast, PATIENTS)
    local = cast.member("local", "coordinator", site=cast.trial.sites.get(name="North"))
    for table in ("subject,arm\n008,X", "subject,site\n010,South", "subject,site\n008,North"):
        source = upload(cast, table, user=local, apply=True)
        assert (source.state, source.preview["changes"]) == ("problems", [])
    imported(cast, "subject,arm\n010,X", user=local)
    assert case_of("010").patient.site.name == "North"


def test_rights_are_checked_at_the_start_and_again_by_the_worker(cast):
    with pytest.raises(PermissionDenied):
        upload(cast, PATIENTS, user=cast.statistician)
    source = services.start_import(
        cast.coordinator, cast.trial, [ContentFile(PATIENTS.encode(), "a.csv")], apply=True
    )
    cast.coordinator.memberships.update(role="monitor")
    assert "may no longer" in worked(source).job.message
    assert not Patient.objects.exists()


@pytest.mark.parametrize("ending", ["applied", "discarded", "abandoned"])
def test_a_closed_import_keeps_no_cell_of_an_unread_column(cast, ending, django_capture_on_commit_callbacks):
    source = upload(cast, "subject,arm,Patient name\nP1,A,Unmistakable")
    with django_capture_on_commit_callbacks(execute=True):
        if ending == "abandoned":
            Job.objects.update(created_at=timezone.now() - timedelta(days=31))
            discard_abandoned_imports()
        else:
            {"applied": services.request_apply, "discarded": services.discard}[ending](
                cast.coordinator, source
            )
        source = worked(source)
    assert not default_storage.exists(source.files[0]["stored"])
    assert "Unmistakable" not in str([vars(source), list(AuditEntry.objects.values())])


@pytest.mark.parametrize(("size", "cause"), [(0, "is empty"), (2_000_001, "over the limit")])
def test_a_file_that_is_empty_or_too_large_is_refused_at_once(cast, monkeypatch, size, cause):
    monkeypatch.setattr(services, "MAX_BYTES", 2_000_000)
    with pytest.raises(InputError, match=cause):
        services.start_import(cast.coordinator, cast.trial, [ContentFile(b"x" * size, "a.csv")])
    assert not cast.trial.imports.exists()


def test_a_table_without_patients_is_not_applied_as_if_it_had_worked(cast):
    assert upload(cast, "colour,shape\nred,round", apply=True).state == "problems"


def test_the_command_leaves_reading_to_its_job_unless_it_has_answers_to_fit(cast, tmp_path, monkeypatch):
    command = "trialweb.imports.management.commands.import"
    monkeypatch.delattr(f"{command}.read_sheets")
    monkeypatch.setattr(f"{command}.see_through", lambda job: run_jobs())
    (tmp_path / "patients.csv").write_text("subject,arm\nP1,Placebo\n")
    call_command("import", tmp_path / "patients.csv", user=cast.coordinator.username, trial=cast.trial.name)
    assert Patient.objects.get().arm == "Placebo"
