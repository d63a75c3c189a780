from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.patients.chronology import check_chronology
from analysis.patients.cutoff import cut_off
from analysis.patients.records import CallRecord, Duration, FindingRecord, PatientRecord
from analysis.patients.review import Review
from analysis.response import Lesion, Protocol, Role, Status
from analysis.response.records import Override
from analysis.tables.importing import interpret
from analysis.tables.sheets import read_sheets
from tests.analysis.patients.records import on, responses, review, summed, undated


def cut(record, day):
    return cut_off(record, on(day), Protocol())


def lesions(sizes, new=(), **days):
    """Two targets of these sizes by day, and a new lesion's status by day."""
    record = summed(" ".join(f"{2 * size}@{day}" for day, size in sizes.items()), **days)
    read = record.reads["A"]
    read.lesions = {name: Lesion(name, Role.TARGET, "Liver") for name in ("T1", "T2")}
    for day, size in sizes.items():
        for name in ("T1", "T2"):
            read.findings[name, f"Day {day}"] = FindingRecord(Status.MEASURED, Decimal(size))
    for day, status in dict(new).items():
        read.lesions["N1"] = Lesion("N1", Role.NEW, "Lung")
        read.findings["N1", f"Day {day}"] = FindingRecord(status)
    return record


def scanned(record, lesion, visit, day):
    findings = record.reads["A"].findings
    findings[lesion, visit] = replace(findings[lesion, visit], when=on(day))
    return record


def endpoint(record, name):
    found = review(record).endpoint(name)
    return found.days, found.event


@pytest.mark.parametrize(
    ("code", "cutoff", "calls", "best", "confirmed", "pfs", "os"),
    [
        # Randomised 2014-03-12. The PR of 04-23 is confirmed only on 06-04.
        ("1118", "2014-06-03", "SD PR NE", "PR", "SD", (43, False), 84),
        ("1118", "2014-06-04", "SD PR NE PR", "PR", "PR", (85, False), 85),
        # Randomised 2014-02-15, with scans on 03-08 and 03-29, and PD on 04-19.
        ("1130", "2014-04-18", "SD SD", "SD", "SD", (43, False), 63),
        ("1130", "2014-04-19", "SD SD PD", "SD", "SD", (64, True), 64),
        # Randomised 2014-01-02. Week 6 is dated 2014-02, and the last contact is on 07-02.
        ("1015", "2014-02-27", "SD", "NE", "NE", (22, False), 57),
        ("1015", "2014-02-28", "SD NE", "NE", "NE", (22, False), 58),
        ("1015", "2015-01-01", "SD NE CR", "CR", "SD", (64, False), 182),
    ],
)
def test_cdisc_subjects_have_the_results_that_their_files_give_by_then(
    shared_data, code, cutoff, calls, best, confirmed, pfs, os
):
    protocol = Protocol(origin="randomisation", max_gap_days=None)
    patient = cdisc(shared_data)[f"01-701-{code}"]
    then = Review(cut_off(patient, date.fromisoformat(cutoff), protocol), "Investigator", protocol)
    found = then.assessment("RECIST1.1")
    assert " ".join(call.response for call in found.visits) == calls
    assert (found.best_response.response, found.confirmed_best_response.response) == (best, confirmed)
    assert ((found.pfs.days, found.pfs.event), then.endpoint("os").days) == (pfs, os)


def test_cdisc_subjects_randomised_later_are_dropped(shared_data):
    read = {code: each for code, each in cdisc(shared_data).items() if each.reads}
    kept = [code[-4:] for code, each in read.items() if cut_off(each, date(2014, 1, 1), Protocol())]
    assert sorted(kept) == ["1028", "1097", "1115", "1133"]


def cdisc(shared_data, kept={}):  # noqa: B006
    if not kept:
        kept |= interpret(read_sheets(shared_data / "cdisc-recist"), {}, {}, lambda codes: {}).patients
    return kept


@given(
    sizes=st.dictionaries(st.integers(1, 300), st.integers(5, 80), max_size=6),
    new_from=st.integers(1, 400),
    events=st.dictionaries(st.sampled_from(["new_therapy", "recurrence", "last_alive"]), st.integers(1, 300)),
    death=st.none() | st.integers(300, 320),
    cutoff=st.integers(0, 330),
)
def test_cutting_equals_never_having_had_the_later_data(sizes, new_from, events, death, cutoff):
    sizes, events = {-7: 40} | dict(sorted(sizes.items())), events | ({"death": death} if death else {})
    new = {day: Status.PRESENT for day in sizes if day >= new_from}
    known = [{key: day for key, day in events.items() if day <= cutoff}]
    known += [{day: value for day, value in each.items() if day <= cutoff} for each in (sizes, new)]
    if max([*sizes, *events.values()]) > cutoff:
        known[0]["last_alive"] = cutoff
    found = cut(lesions(sizes, new, **events), cutoff)
    assert found == lesions(known[1], known[2], **known[0])
    assert cut(found, cutoff) == found
    check_chronology(found)


def test_a_new_lesion_confirmed_later_is_not_back_dated():
    record = lesions({-7: 40, 56: 38, 112: 38}, {56: Status.EQUIVOCAL, 112: Status.PRESENT})
    assert (endpoint(record, "pfs"), endpoint(cut(record, 111), "pfs")) == ((57, True), (57, False))


def test_a_later_death_leaves_the_patient_alive_at_the_cut_off():
    record = lesions({-7: 40, 56: 38}, death=100, last_alive=60)
    assert (endpoint(cut(record, 99), "os"), endpoint(cut(record, 100), "os")) == ((100, False), (101, True))


def test_a_later_scan_leaves_the_patient_alive_at_the_cut_off_although_it_is_unread():
    record = summed("100@-7 90@56 90@112")
    del record.reads["A"].calls["Day 112", "RECIST1.1"]
    assert endpoint(cut(record, 99), "os") == (100, False)


def test_a_patient_lost_earlier_is_not_made_alive_at_the_cut_off():
    assert endpoint(cut(lesions({-7: 40, 56: 38}, last_alive=60), 99), "os") == (61, False)


def test_a_scan_after_the_cut_off_leaves_its_visit_incomplete_and_without_the_readers_call():
    record = scanned(lesions({-7: 40, 56: 10}), "T2", "Day 56", 60)
    record.reads["A"].calls["Day 56", "RECIST1.1"] = CallRecord("PR")
    assert (responses(cut(record, 59)), responses(cut(record, 60))) == ("NE", "PR")
    assert ("Day 56", "RECIST1.1") not in cut(record, 59).reads["A"].calls


@pytest.mark.parametrize(("visit", "other_scan"), [(56, 60), (60, 56)])
def test_features_wait_for_the_last_scan_of_their_visit(visit, other_scan):
    record = scanned(lesions({-7: 40, visit: 10}), "T2", f"Day {visit}", other_scan)
    record.features = {name: {"entropy": 1.0} for name in ("", *record.visits)}
    assert (list(cut(record, 59).features), cut(record, 60).features) == (["", "Day -7"], record.features)


def test_a_signed_call_after_the_cut_off_goes_with_its_visit():
    record = lesions({-7: 40, 56: 38})
    read = record.reads["A"]
    read.overrides = (Override("Day 56", "RECIST1.1", "PD", "New ascites."),)
    read.signed = {"Day -7": {}, "Day 56": {"RECIST1.1": "PD"}}
    earlier = cut(record, 55).reads["A"]
    assert (earlier.overrides, earlier.signed, cut(record, 56).reads["A"]) == ((), {"Day -7": {}}, read)


def test_a_scan_inside_counts_although_its_visit_is_dated_later():
    found = cut(scanned(lesions({-7: 20, 56: 70}), "T1", "Day 56", 52), 54)
    assert (found.visits["Day 56"].when, endpoint(found, "pfs")) == (on(52), (53, True))


def test_later_fragments_go_but_a_target_never_measured_at_baseline_stays():
    record = lesions({-7: 40, 56: 10})
    read = record.reads["A"]
    del read.findings["T2", "Day -7"]
    read.lesions["T1.1"] = Lesion("T1.1", Role.TARGET)
    read.findings["T1.1", "Day 56"] = read.findings.pop(("T1", "Day 56"))
    assert list(cut(record, 30).reads["A"].lesions) == ["T1", "T2"]


def test_recorded_durations_are_censored_and_pathology_is_dropped():
    durations = {"ttp": Duration(100, True), "pfs": Duration(100.5, True), "os": Duration(400, True)}
    found = cut(replace(summed("100@-7"), durations=durations, complete_pathology=True), 99)
    assert found.durations == {
        "ttp": durations["ttp"],
        "pfs": Duration(100, False),
        "os": Duration(100, False),
    }
    assert found.complete_pathology is None


def test_a_rounded_survival_time_does_not_bring_a_later_death_inside():
    record = replace(summed("100@-7", death=100), durations={"os": Duration(91.31, True)})
    assert endpoint(cut(record, 95), "os") == (96, False)


def test_a_death_known_only_to_the_month_counts_once_that_month_is_over():
    record = replace(summed("100@-7", death=45), imputed=frozenset({"death"}))
    # Days 31 to 60 are April.
    assert (endpoint(cut(record, 59), "os"), endpoint(cut(record, 60), "os")) == ((32, False), (46, True))


def test_a_start_known_only_to_the_month_counts_once_a_follow_up_shows_it():
    record = replace(summed("100@-7 90@20"), imputed=frozenset({"treatment_start"}))
    assert (cut(record, 19), responses(cut(record, 20))) == (None, "SD")


def test_study_days_are_placed_by_the_start_even_when_that_is_dropped():
    record = summed("100@-7 60@56", randomisation=-3)
    record.visits = {
        name: replace(each, when=day)
        for (name, each), day in zip(record.visits.items(), (-7, 57), strict=True)
    }
    assert (responses(cut(record, 55)), responses(cut(record, 56)), cut(record, -4)) == ("", "PR", None)
    waiting = cut(record, -1)
    assert (waiting.visits["Day -7"].when, "treatment_start" in waiting.dates) == (on(-7), False)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (undated(summed("100@-7 60@56")), "the visits have no dates"),
        (PatientRecord("P1", durations={"os": Duration(9, True)}), "OS is a recorded duration"),
        (PatientRecord("P1", complete_pathology=True), "nothing is dated"),
    ],
)
def test_a_cut_off_that_cannot_be_applied_is_refused(record, cause):
    with pytest.raises(InputError, match=f"P1: {cause}"):
        cut(record, 30)
