from dataclasses import replace
from decimal import Decimal

import pytest

from analysis.errors import InputError
from analysis.patients.outcomes import OUTCOMES
from analysis.patients.records import CallRecord, Duration, FindingRecord
from analysis.patients.review import Review
from analysis.response import CRITERIA, Protocol, Status
from tests.analysis.patients.records import measured, on, responses, review, summed, undated


def ends(record, name="pfs", criteria=None, **settings):
    endpoint = review(record, **settings).endpoint(name, criteria)
    return endpoint and (endpoint.days, endpoint.event)


def test_lesions_give_calls_and_every_endpoint():
    record = measured("day T1; -7 100; 28 70; 42 71; 56 60; 112 60; 168 90", recurrence=168, death=200)
    assert review(record).basis("RECIST1.1") == "lesions"
    assert responses(record) == "PR SD PR PR PD"
    expected = {"pfs": 169, "ttp": 169, "os": 201, "rfs": 169, "dor": 141, "confirmed_dor": 113}
    assert {name: ends(record, name) for name in expected} == {
        name: (n, True) for name, n in expected.items()
    }
    assert review(record).progression_free is False


def test_a_scan_shows_the_patient_alive_before_it_is_read_unless_nothing_was_evaluated():
    record = measured("day T1; -7 100; 56 100; 112 100")
    findings = record.reads["A"].findings
    del findings["T1", "Day 112"]
    assert ends(record, "os") == (113, False)
    assert Review(record, None, Protocol()).endpoint("os").days == 113
    findings["T1", "Day 112"] = FindingRecord(Status.NOT_EVALUATED)
    assert ends(record, "os") == (57, False)


def test_time_can_count_from_randomisation():
    assert ends(measured("day T1; -7 100; 56 130", randomisation=-3), origin="randomisation") == (60, True)


def test_an_unknown_endpoint_is_refused():
    with pytest.raises(InputError, match="no endpoint named 'dfs'"):
        review(summed("")).endpoint("dfs")


@pytest.mark.parametrize("reader", [None, "B"])
def test_no_read_is_censored_at_the_start(reader):
    found = Review(measured("day T1; -7 100; 56 130", death=60), reader, Protocol())
    pfs = found.endpoint("pfs")
    assert (found.basis("RECIST1.1"), pfs.days, pfs.censored_by) == ("", 1, "no baseline")
    assert found.endpoint("os").days == 61
    assert (found.warnings, found.fragility("Choi")) == ([], {})


def test_a_scan_before_the_baseline_is_no_nadir():
    assert responses(measured("day T1; -60 50; -7 100; 56 100")) == "SD"


def test_a_visit_with_only_a_call_was_not_evaluated_but_an_empty_one_never_happened():
    table = "day T1; -7 100; 56 .; 112 100"
    assert (responses(measured(table, "NE SD")), responses(measured(table))) == ("NE SD", "SD")


def test_a_call_as_of_its_visit_is_not_back_dated():
    found = review(measured("day T1 X1; -7 100 .; 56 100 maybe; 112 100 12"))
    assert found.call_as_of("Day 56", "RECIST1.1").response == "SD"
    assert found.assessment("RECIST1.1").visits[0].response == "PD"


@pytest.mark.parametrize("scanned", [50, 56, 60])
def test_progression_belongs_to_its_visit_whatever_day_it_was_scanned(scanned):
    called, lesions = summed("PD@56 PD@112"), measured("day T1; -7 100; 56 130; 112 130")
    called.reads["A"].calls["Day 56", "RECIST1.1"] = CallRecord("PD", when=on(scanned))
    findings = lesions.reads["A"].findings
    findings["T1", "Day 56"] = replace(findings["T1", "Day 56"], when=on(scanned))
    for found in map(review, (called, lesions)):
        assert [found.standing_as_of(day, "pfs") for day in (56, 112)] == [(True, 56), (True, 56)]


@pytest.mark.parametrize(
    ("origin", "expected"), [("treatment-start", [182, 364, 98]), ("randomisation", [168, 350, 98])]
)
def test_an_outcome_is_known_on_the_last_day_that_it_counts(origin, expected):
    found = review(measured("day T1; -7 100", randomisation=-14), origin=origin)
    names = ("progression-free", "alive", "tace-susceptible")
    assert [OUTCOMES[name].known_on(found) for name in names] == expected
    stable = review(measured(f"day T1; -7 100; {expected[0]} 100", randomisation=-14), origin=origin)
    assert stable.progression_free is True


def test_mrecist_warns_only_where_it_is_in_use():
    assert review(measured("day T1:portal-node; -7 18")).warnings == []
    assert len(review(measured("day T1:portal-node T2:liver; -7 18 30v9")).warnings) == 2


class TestRecordedDurations:
    def test_one_stands_in_under_the_trials_criteria_only(self):
        record = measured("day T1; -7 100; 56 130")
        record.durations["pfs"] = Duration(190.25, True)
        assert review(record).endpoint("pfs").recorded
        assert (ends(record), ends(record, criteria="Choi")) == ((190.25, True), (57, True))
        assert review(record).assessment("RECIST1.1").pfs.days == 57
        assert review(record).progression_free is True

    @pytest.mark.parametrize(
        ("survival", "pfs"),
        [((100, True), (100, True)), ((50, True), (57, True)), ((100, False), (57, False))],
    )
    def test_a_recorded_death_ends_pfs_and_never_before_the_last_scan(self, survival, pfs):
        record = measured("day T1; -7 100; 56 100")
        record.durations["os"] = Duration(*survival)
        assert (ends(record), ends(record, "ttp")) == (pfs, (57, False))
        assert ("recorded overall survival" in review(record).endpoint("pfs").why) == pfs[1]

    def test_a_date_of_death_comes_first(self):
        record = measured("day T1; -7 100; 56 100", death=90)
        record.durations["os"] = Duration(100, True)
        assert ends(record) == (91, True)


class TestDoubtfulDates:
    def test_imputed_dates_are_named(self):
        record = measured("day T1; -7 100; 56 100", death=90)
        record.imputed = frozenset({"death"})
        record.visits["Day 56"] = replace(record.visits["Day 56"], imputed=True)
        found = review(record)
        assert found.endpoint("pfs").why.endswith("imputed for Day 56 and death.")
        assert found.endpoint("ttp").why.endswith("imputed for Day 56.")
        assert "imputed" in found.assessment("Choi").visits[0].why

    def test_a_missing_start_is_named(self):
        record = measured("day T1; -7 100; 56 130")
        record.dates.clear()
        assert (responses(record), ends(record), ends(record, "os")) == ("PD", None, None)
        assert "No treatment start" in review(record).assessment("RECIST1.1").best_response.why

    @pytest.mark.parametrize(
        ("sizes", "best", "confirmed"),
        [("60 60", "PR", "NE"), ("130 130", "PD", "PD"), ("100 100", "NE", "NE"), ("100 130", "NE", "NE")],
    )
    def test_undated_visits_give_only_what_needs_no_timing(self, sizes, best, confirmed):
        record = undated(measured("day T1; -7 100; 56 {}; 112 {}".format(*sizes.split()), death=200))
        found = review(record).assessment("RECIST1.1")
        assert (found.best_response.response, found.confirmed_best_response.response) == (best, confirmed)
        assert "no dates" in found.best_response.why
        assert (ends(record), ends(record, "dor"), ends(record, "os")) == (None, None, (201, True))


class TestUnfinishedReads:
    @staticmethod
    def in_progress(table, **days):
        record = measured(table, **days)
        record.reads["A"].in_progress = True
        return record

    def test_no_endpoint_reaches_across_an_unread_scan(self):
        record = self.in_progress("day T1 N1; -7 100 present; 28 60 present; 56 60 .; 112 130 present")
        pfs = review(record).endpoint("pfs")
        assert (pfs.days, pfs.event, pfs.censored_by) == (29, False, "unfinished read")
        assert pfs.why == "Censored at Day 28 until Day 56 has a finding for N1."
        assert (ends(record, "ttp"), ends(record, "dor")) == ((29, False), (1, False))

    def test_nor_does_a_label_use_half_a_visit_that_was_scanned_early(self):
        record = self.in_progress("day T1 N1; -7 100 present; 56 100 .")
        findings = record.reads["A"].findings
        findings["T1", "Day 56"] = replace(findings["T1", "Day 56"], when=on(54))
        assert OUTCOMES["immunotherapy-benefit"].of(review(record))[0] is None

    def test_progression_that_half_a_visit_dates_back_past_missed_visits_is_censored(self):
        record = self.in_progress("day T1 X1; -7 100 .; 140 100 maybe; 196 130 maybe; 252 . 12")
        assert ends(record) == (1, False)

    def test_nor_does_death(self):
        assert ends(self.in_progress("day T1; -7 100; 56 100; 112 .", death=120)) == (57, False)

    def test_progression_already_seen_stands_unless_the_unread_scan_could_cancel_it(self):
        record = self.in_progress("day T1; -7 100; 56 130; 112 .")
        assert (ends(record), ends(record, criteria="iRECIST")) == ((57, True), (57, False))

    def test_a_scan_after_a_new_therapy_matters_only_where_it_does_not_censor(self):
        record = self.in_progress("day T1; -7 100; 28 100; 56 .; 112 130", new_therapy=40)
        assert review(record).endpoint("pfs").censored_by == "new therapy"
        assert review(record, censor_new_therapy=False).endpoint("pfs").censored_by == "unfinished read"

    def test_fragments_stand_for_their_target_and_not_evaluated_is_an_answer(self):
        found = review(
            self.in_progress("day T1 T1.1 T1.2 N1 X1; -7 50 . . present .; 56 . 20 20 ne .; 84 . 20 . . .")
        )
        assert [found.unread_lesions(f"Day {day}") for day in (-7, 56, 84)] == [[], [], ["T1.2", "N1"]]

    def test_an_unread_baseline_is_waiting_too(self):
        assert review(self.in_progress("day T1; -7 .; 56 50")).unread_lesions("Day -7") == ["T1"]

    def test_a_finished_read_has_nothing_unread(self):
        record = measured("day T1 N1; -7 100 present; 56 100 .; 112 130 present")
        assert (review(record).unread_lesions("Day 56"), ends(record)) == ([], (113, True))


class TestSums:
    @pytest.mark.parametrize(
        ("criteria", "expected"),
        [
            ("RECIST1.1", "SD PR PR"),
            ("mRECIST", "SD PR PD"),
            ("Choi", "PR PR PD"),
            ("iRECIST", "iSD iPR iPR"),
        ],
    )
    def test_a_sum_meets_its_own_criterias_thresholds(self, criteria, expected):
        record = summed("20@-7 18@56 10@112 12@168", criteria)
        assert (review(record).basis(criteria), responses(record, criteria)) == ("sums", expected)

    def test_no_lesion_or_warning_is_made_up(self):
        found = review(summed("8@-7 5@56"))
        (call,) = found.assessment("RECIST1.1").visits
        assert call.why == "Sum 5 mm is 37.5% below the baseline sum of 8 mm. Only the sum was recorded."
        assert (call.terms, found.warnings) == ((), [])
        assert found.fragility("RECIST1.1")["Day 56"].why == "It would be SD if the sum were 6 mm, not 5 mm."

    def test_recist_sums_serve_the_immune_criteria_and_say_so(self):
        found = review(summed("100@-7 130@56 140@112"))
        assert [found.basis(name) for name in CRITERIA] == ["sums", "sums", "sums", "", ""]
        assert "RECIST 1.1 sum" in found.assessment("iRECIST").visits[1].why
        assert found.endpoint("pfs", "Choi") is None

    def test_a_later_new_lesion_does_not_take_away_an_earlier_immune_call(self):
        found = review(summed("100@-7 PR:60@56 PD:60@112"))
        assert found.call_as_of("Day 56", "irRECIST").response == "irPR"
        with pytest.raises(InputError, match="Day 112"):
            found.call_as_of("Day 112", "irRECIST")

    def test_a_sum_called_ne_after_progression_is_no_pseudoprogression(self):
        assert responses(summed("100@-7 PD:130@56 NE:60@112"), "irRECIST") == ""

    def test_a_recorded_pd_stands_where_the_sum_cannot_show_it(self):
        record = summed("100@-7 PD:60@56 50@112")
        found = review(record)
        assert (responses(record), ends(record)) == ("PD PD", (57, True))
        assert "the sum alone does not show" in found.endpoint("pfs").why
        assert found.assessment("RECIST1.1").best_response.response == "PD"
        assert found.basis("irRECIST") == ""

    @pytest.mark.parametrize(
        ("story", "expected"),
        [
            ("100@-7 PR:130@56", "PD"),
            ("100@-7 PR:90@56", "SD"),
            ("100@-7 0@56 3@112", "CR PD"),
            ("100@-7 PR:0@56 3@112", "PR PR"),
            ("100@-7 NE:50@56 100@112", "NE SD"),
            ("100@-7 90@56 PD@112", "SD PD"),
            ("PR:60@56", "PR"),
            ("60@56", "NE"),
        ],
    )
    def test_sums_and_calls_together(self, story, expected):
        assert responses(summed(story)) == expected

    def test_findings_of_other_disease_count_beside_a_sum(self):
        record = measured("day N1; -7 present; 56 present; 112 worse")
        for day, total in ((-7, 100), (56, 0), (112, 0)):
            record.reads["A"].calls[f"Day {day}", "RECIST1.1"] = CallRecord(sum_mm=Decimal(total))
        assert responses(record) == "PR PD"

    def test_viable_sums_come_before_ordinary_sizes(self):
        record = measured("day T1:liver; -7 50; 56 50")
        for day, total in ((-7, 50), (56, 0)):
            record.reads["A"].calls[f"Day {day}", "mRECIST"] = CallRecord(sum_mm=Decimal(total))
        assert (responses(record), responses(record, "mRECIST")) == ("SD", "CR")


class TestCallsAlone:
    @pytest.mark.parametrize(
        ("criteria", "story", "best", "confirmed", "pfs"),
        [
            ("RECIST1.1", "PR@56 NE@70 PR@84 PD@112 CR@168", "PR", "PR", (113, True)),
            ("RECIST1.1", "SD@41 PD@84", "PD", "PD", (85, True)),
            ("RECIST1.1", "SD@56 PD@183", "SD", "SD", (57, False)),
            ("RECIST1.1", "NON-CR/NON-PD@56 CR@112", "CR", "NON-CR/NON-PD", (113, False)),
            ("irRECIST", "irPD@56 irSD@84 irPD@112 irPD@140 irCR@168", "irSD", "irSD", (113, True)),
            ("iRECIST", "iUPD@56 iPR@84 iUPD@112 iCPD@140", "iPR", "iSD", (113, True)),
            ("iRECIST", "iCPD@56 iPR@84", "iCPD", "iCPD", (57, True)),
        ],
    )
    def test_they_follow_the_same_rules(self, criteria, story, best, confirmed, pfs):
        record = summed(story, criteria)
        found = review(record).assessment(criteria)
        assert review(record).basis(criteria) == "calls"
        assert (found.best_response.response, found.confirmed_best_response.response) == (best, confirmed)
        assert ends(record, criteria=criteria) == pfs

    def test_a_call_keeps_its_own_date_and_shows_the_patient_alive(self):
        record = summed("PD@56")
        record.reads["A"].calls["Day 56", "RECIST1.1"] = CallRecord("PD", when=on(54))
        assert (ends(record), ends(record, "os")) == ((55, True), (57, False))

    def test_one_dated_after_death_is_refused(self):
        record = summed("PD@56", death=60)
        record.reads["A"].calls["Day 56", "RECIST1.1"] = CallRecord("PD", when=on(61))
        with pytest.raises(InputError, match="death"):
            ends(record)
