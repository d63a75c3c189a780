"""Tracking and the liver cascade: what is proposed, when, and that only a reader makes it count."""

from dataclasses import asdict

import numpy as np
import pytest
from django.urls import reverse

from analysis.errors import InputError
from analysis.imaging.volume import Geometry, Region
from analysis.response import Role, Status
from tests.web.cast import line_across, run_jobs
from trialweb.api.proposal_routes import ProposalOut
from trialweb.audit.models import AuditEntry
from trialweb.jobs.models import Job
from trialweb.reads.cascade import request_cascade, request_cascades
from trialweb.reads.cases import load_case
from trialweb.reads.features import StoredFeatures
from trialweb.reads.mask_editing import accept_mask, correct_mask
from trialweb.reads.masks import make_mask
from trialweb.reads.models import Alignment, CascadeResult, Mask, Measurement, OrganRegion, Proposal
from trialweb.reads.phases import confirm_phase
from trialweb.reads.proposals import accept_proposal, dismiss_proposal, make_proposal, still_open
from trialweb.reads.region_editing import paint_organ, withdraw_region
from trialweb.reads.services import (
    Observation,
    add_lesion,
    amend_finding,
    clear_finding,
    record_finding,
    withdraw_lesion,
)
from trialweb.reads.tracking import request_tracking, ways_back
from trialweb.scans.models import Scan
from trialweb.scans.quality import change_protocol
from trialweb.scans.services import withdraw_study
from trialweb.trials.models import CURRENT

WHY = {"reason": "Second look"}


def waiting():
    """The open proposals, once workers have caught up."""
    run_jobs()
    request_tracking()
    run_jobs()
    return list(still_open(Proposal.objects.all()))


def room(client, user, scan):
    client.force_login(user)
    timepoint = scan.study.timepoint
    return client.get(reverse("reading-room", args=[timepoint.patient.trial_id, timepoint.pk]))


@pytest.fixture
def baseline(cast):
    return cast.drawn(cast.patient(), {-5: 24}).measurements.get()


@pytest.fixture
def follow_up(cast, baseline):
    def scanned(day=56, diameter_mm=12, **options):
        return cast.scan(cast.timepoint(baseline.timepoint.patient, day), diameter_mm, **options)

    return scanned


class TestTracking:
    def test_a_proposal_counts_only_once_accepted(self, cast, baseline, follow_up, client):
        scan = follow_up()
        timepoint, (proposal,) = scan.study.timepoint, waiting()
        assert proposal.long_mm == pytest.approx(12, abs=1.5)
        assert load_case(timepoint.patient).call(timepoint, "RECIST1.1") is None
        assert (Measurement.objects.count(), Mask.objects.count()) == (1, 1)
        assert f"Proposed: {proposal.long_mm} ×" in room(client, cast.reader, scan).text
        assert "1 proposal<" in client.get(timepoint.patient.get_absolute_url()).text

        assert client.post(reverse("accept-proposal", args=[cast.trial.pk, proposal.pk])).status_code == 200
        assert waiting() == []
        case = load_case(timepoint.patient)
        finding = case.finding(baseline.lesion, timepoint)
        mask = case.mask(finding)
        assert (case.call(timepoint, "RECIST1.1").response, float(finding.size_mm)) == (
            "PR",
            proposal.long_mm,
        )
        assert (mask.file, mask.method, mask.open_doubts) == (proposal.file, "tracked", ["It is faint."])
        assert mask.feature_sets.exists()
        entry = AuditEntry.objects.filter(action="finding recorded").first()
        assert (entry.actor, entry.reason) == (cast.reader, f"Accepted from proposal {proposal.pk}")
        with pytest.raises(InputError, match="has been answered"):
            accept_proposal(cast.reader, proposal)

        moved = amend_finding(cast.reader, finding, long_axis=line_across(14), short_axis=None, **WHY)
        run_jobs()
        assert (moved.size_mm, moved.masks.get().method) == (14, "network")
        clear_finding(cast.reader, moved, **WHY)
        assert len(waiting()) == 1

    def test_the_follow_up_may_come_before_the_baseline_is_read(self, cast):
        patient = cast.patient()
        cast.scan(cast.timepoint(patient, 56))
        assert waiting() == []
        cast.drawn(patient, {-5: 24})
        assert len(waiting()) == 1

    def test_it_waits_for_a_readable_scan_of_the_same_phase(self, cast, follow_up):
        scan = follow_up(phase=None)
        assert waiting() == []
        confirm_phase(cast.reader, scan, "arterial")
        assert waiting() == []
        change_protocol(cast.manager, cast.trial, thickness_mm=1, failing_thickness_mm=2, **WHY)
        confirm_phase(cast.reader, scan, "portal-venous")
        assert waiting() == []
        change_protocol(cast.manager, cast.trial, failing_thickness_mm=5, **WHY)
        assert [each.scan for each in waiting()] == [scan]

    def test_visits_are_tracked_in_turn_and_lined_up_through_each_other(self, cast, baseline, follow_up):
        first, second = follow_up(), follow_up(112)
        (proposal,) = waiting()
        assert proposal.scan == first
        finding = accept_proposal(cast.reader, proposal)
        assert [(each.scan, each.source) for each in waiting()] == [(second, finding)]
        back = {scan: (matrix @ [1, 2, 30, 1])[:3].tolist() for scan, matrix in ways_back(second).items()}
        assert back == {first.pk: [1, 2, 24], baseline.scan_id: [1, 2, 18]}

    def test_a_change_to_its_source_outdates_it_without_registering_again(
        self, cast, baseline, follow_up, monkeypatch
    ):
        follow_up()
        (old,) = waiting()
        monkeypatch.delattr("workers.handlers.track.register")
        accept_mask(cast.reader, baseline.masks.get())
        typed = amend_finding(cast.reader, baseline, mean_hu=40, **WHY)
        assert waiting() == [old]
        correct_mask(cast.reader, typed.masks.get(), {8: []})
        with pytest.raises(InputError, match="has changed"):
            accept_proposal(cast.reader, old)
        (new,) = waiting()
        assert new != old and Alignment.objects.count() == 1
        withdraw_lesion(cast.reader, baseline.lesion, **WHY)
        assert waiting() == []

    def test_it_never_replaces_the_readers_own_finding(self, cast, baseline, follow_up):
        timepoint = follow_up().study.timepoint
        (proposal,) = waiting()
        own = record_finding(cast.reader, baseline.lesion, timepoint, Observation(Status.ABSENT))
        with pytest.raises(InputError):
            accept_proposal(cast.reader, proposal)
        assert (waiting(), timepoint.measurements.get(CURRENT)) == ([], own)

    def test_a_dismissed_one_does_not_return(self, cast, follow_up, client):
        scan = follow_up()
        dismiss_proposal(cast.reader, *waiting())
        assert (waiting(), Job.objects.filter(kind="track").count()) == ([], 1)
        assert "looking for it" not in room(client, cast.reader, scan).text

    def test_not_found_gives_the_place_and_reason_and_records_nothing(self, cast, follow_up, client):
        scan = follow_up(hu=120)
        (proposal,) = waiting()
        with pytest.raises(InputError, match="not found"):
            accept_proposal(cast.reader, proposal)
        page = room(client, cast.reader, scan)
        assert "Nothing stands out there." in page.text and "Accept proposal" not in page.text
        assert page.context["room"]["proposals"][0]["place"] == np.mean(line_across(24), axis=0).tolist()
        assert (scan.study.timepoint.measurements.count(), waiting()) == (0, [proposal])

    def test_it_belongs_to_one_read(self, cast, follow_up, client):
        scan, colleague = follow_up(), cast.member("colleague", "reader")
        (proposal,) = waiting()
        for answer in (accept_proposal, dismiss_proposal):
            with pytest.raises(InputError, match="another reader"):
                answer(colleague, proposal)
        for user in (colleague, cast.monitor):
            assert room(client, user, scan).context["room"]["proposals"] == []

    def test_a_failure_is_shown_once_and_not_repeated(self, cast, follow_up, client, monkeypatch):
        def refuse(prior, follow_up):
            raise InputError("A scan is too long.")

        monkeypatch.setattr("workers.handlers.track._registered", refuse)
        scan = follow_up()
        waiting()
        cast.timepoint(scan.study.timepoint.patient, 300)
        assert (waiting(), Job.objects.filter(kind="track").count()) == ([], 1)
        assert "A scan is too long." in room(client, cast.reader, scan).text


class TestCascade:
    def test_it_gives_the_liver_features_and_proposes_a_drawn_lesions_mask(self, cast, baseline, client):
        before = baseline.masks.get()
        request_cascade(cast.reader, baseline.scan)
        (tumour,), result = waiting(), CascadeResult.objects.get()
        case = load_case(baseline.timepoint.patient)
        assert StoredFeatures([case], "liver").background_lack(case, baseline.scan) == ""
        assert (case.mask(baseline), result.tumour_files) == (before, [tumour.file])
        assert OrganRegion.objects.get().weights == result.networks and "(liver " in result.networks
        page = room(client, cast.reader, baseline.scan).text
        assert ">automatic<" in page and "The mask of T1" in page

        assert accept_proposal(cast.reader, tumour, baseline.lesion) == baseline
        moved = amend_finding(cast.reader, baseline, long_axis=line_across(22), **WHY)
        request_cascade(cast.reader, baseline.scan)
        assert waiting() == []
        assert (moved.masks.get().file, moved.masks.get().method) == (tumour.file, "liver-cascade")
        assert (OrganRegion.objects.count(), CascadeResult.objects.count()) == (1, 1)

    def test_a_tumour_is_accepted_as_a_lesion_that_the_timepoint_allows(self, cast):
        request_cascade(cast.reader, cast.scan(cast.timepoint(cast.patient(), -5), 24))
        (tumour,) = waiting()
        for wrong in (None, Role.NEW):
            with pytest.raises(InputError):
                accept_proposal(cast.reader, tumour, wrong)
        finding = accept_proposal(cast.reader, tumour, Role.TARGET)
        assert (finding.lesion.name, finding.lesion.organ) == ("T1", "Liver")
        assert float(finding.size_mm) == pytest.approx(24, abs=1.5)

    def test_a_lesion_drawn_elsewhere_cannot_take_it(self, cast, baseline):
        aside = np.add(line_across(6), [24, 20, 0]).tolist()
        other = cast.target(baseline.timepoint, Observation(scan=baseline.scan, long_axis=aside))
        request_cascade(cast.reader, baseline.scan)
        (tumour,) = waiting()
        with pytest.raises(InputError, match="not by a line through this tumour"):
            accept_proposal(cast.reader, tumour, other.lesion)
        with pytest.raises(InputError, match="lies on T1"):
            accept_proposal(cast.reader, tumour, Role.TARGET)

    def test_a_tumour_over_a_tracked_lesion_can_be_only_that_lesion(self, cast, baseline, follow_up, client):
        aside = Observation(size_mm=15)
        other = cast.target(baseline.timepoint, aside).lesion
        scan = follow_up()
        request_cascade(cast.reader, scan)
        (tumour,) = (each for each in waiting() if not each.source)
        page = room(client, cast.reader, scan).text
        assert (
            "Use it as…" not in page and f'<option value="{baseline.lesion_id}">T1</option></select>' in page
        )
        for wrong in (Role.NEW, other):
            with pytest.raises(InputError, match="lies on T1"):
                accept_proposal(cast.reader, tumour, wrong)
        accept_proposal(cast.reader, tumour, baseline.lesion)
        assert waiting() == []

    def test_a_tumour_is_new_only_once_every_liver_lesion_is_recorded(
        self, cast, baseline, follow_up, client
    ):
        scan = follow_up(phase="arterial")
        request_cascade(cast.reader, scan)
        (tumour,) = waiting()
        with pytest.raises(InputError, match="Record T1 here"):
            accept_proposal(cast.reader, tumour, Role.NEW)
        assert "Record T1 here" in room(client, cast.reader, scan).text
        record_finding(cast.reader, baseline.lesion, scan.study.timepoint, Observation(Status.ABSENT))
        assert accept_proposal(cast.reader, tumour, Role.NEW).lesion.role == Role.NEW

    def test_a_tumour_over_two_lesions_is_the_mask_of_neither(self, cast, client):
        scan = cast.scan(cast.timepoint(cast.patient(), -5), 36)
        lines = (np.add(line_across(8), [0, shift, 0]).tolist() for shift in (-12, 12))
        one, other = (
            cast.target(scan.study.timepoint, Observation(scan=scan, long_axis=each)) for each in lines
        )
        request_cascade(cast.reader, scan)
        (tumour,) = waiting()
        with pytest.raises(InputError, match="covers T1 and T2"):
            accept_proposal(cast.reader, tumour, one.lesion)
        page = room(client, cast.reader, scan).text
        assert "covers T1 and T2" in page and "Accept proposal" not in page
        withdraw_lesion(cast.reader, other.lesion, **WHY)
        mask = accept_proposal(cast.reader, tumour, one.lesion).masks.get(CURRENT)
        assert "your line is 8.0 mm" in mask.open_doubts[-1]

    def test_the_readers_mask_is_replaced_only_from_a_page_that_showed_it(self, cast, baseline, client):
        request_cascade(cast.reader, baseline.scan)
        (tumour,), first = waiting(), baseline.masks.get()
        assert (
            f'name="replaces" value="{first.pk}">\n      <select'
            not in room(client, cast.reader, baseline.scan).text
        )
        own = correct_mask(cast.reader, first, {8: []})
        address = reverse("accept-proposal", args=[cast.trial.pk, tumour.pk])
        for stale in ("", first.pk):
            assert client.post(address, {"lesion": baseline.lesion_id, "replaces": stale}).status_code == 400
        assert baseline.masks.get(CURRENT) == own
        assert (
            f'name="replaces" value="{own.pk}">\n      <select'
            in room(client, cast.reader, baseline.scan).text
        )
        client.post(address, {"lesion": baseline.lesion_id, "replaces": own.pk})
        assert baseline.masks.get(CURRENT).file == tumour.file

    def test_a_lesion_of_another_organ_cannot_take_it(self, cast, baseline, follow_up):
        site = {"role": Role.TARGET, "organ": "Lung", "nodal": False}
        lung = add_lesion(cast.reader, baseline.timepoint, observation=Observation(size_mm=40), **site).lesion
        request_cascade(cast.reader, follow_up(phase="arterial"))
        with pytest.raises(InputError, match="not a liver lesion"):
            accept_proposal(cast.reader, *waiting(), lung)

    def test_a_tumour_is_measured_axially_on_a_scan_stored_coronally(self, cast):
        grid = Geometry((30, 70, 30), (1, 1, 1), axes=((0, 1, 0), (0, 0, -1), (1, 0, 0)))
        y, z, x = np.indices(grid.shape)
        upright = Region.from_mask((np.hypot(y - 15, x - 15) < 10) & (abs(z - 35) < 30))
        proposal = make_proposal(Scan(grid=asdict(grid)), upright)
        assert proposal.long_mm == pytest.approx(20, abs=1)
        assert proposal.long_axis[0][2] == proposal.long_axis[1][2]

    @pytest.mark.parametrize(("spacing", "long_mm"), [((1, 1, 1), 20), ((2, 1, 1), 60)])
    def test_a_proposal_and_its_mask_have_one_diameter_on_a_coronal_scan(self, cast, spacing, long_mm):
        grid = Geometry((30, 70, 30), spacing, axes=((0, 1, 0), (0, 0, -1), (1, 0, 0)))
        y, z, x = np.indices(grid.shape)
        upright = Region.from_mask(np.hypot(np.hypot((y - 15) * spacing[0], x - 15), (z - 35) / 3) < 10)
        scan = Scan(grid=asdict(grid))
        mask = make_mask(Measurement(scan=scan), upright, Mask.UPLOADED)
        sizes = make_proposal(scan, upright).long_mm, mask.diameters["long_mm"]
        assert sizes == pytest.approx((long_mm, long_mm), abs=1.5)

    @pytest.mark.parametrize("phase", ["arterial", "unenhanced", "delayed"])
    def test_another_phase_than_portal_venous_is_doubted_even_if_set_after_the_run(self, cast, client, phase):
        scan = cast.scan(cast.timepoint(cast.patient(), -5))
        request_cascade(cast.reader, scan)
        assert waiting()[0].all_doubts == []
        assert "made for the portal venous" not in room(client, cast.reader, scan).text
        confirm_phase(cast.reader, scan, phase, **WHY)
        assert f"phase is {phase}. The cascade is made for" in room(client, cast.reader, scan).text
        (tumour,) = waiting()
        (doubt,) = ProposalOut.from_orm(tumour).doubts
        assert f"phase is {phase}" in doubt
        assert accept_proposal(cast.reader, tumour, Role.TARGET).masks.get().open_doubts == [doubt]

    def test_an_unconfirmed_phase_is_doubted(self):
        (doubt,) = Proposal(scan=Scan(proposed_phase="portal-venous"), cascade_id=1).all_doubts
        assert "not confirmed" in doubt

    def test_a_withdrawn_liver_does_not_return(self, cast, baseline, monkeypatch):
        request_cascade(cast.reader, baseline.scan)
        run_jobs()
        withdraw_region(cast.reader, OrganRegion.objects.get(), **WHY)
        request_cascades(cast.statistician, cast.trial)
        run_jobs()
        monkeypatch.setattr("workers.handlers.cascade.networks_in_use", lambda trial: (None, "Ours"))
        request_cascade(cast.reader, baseline.scan)
        run_jobs()
        assert (CascadeResult.objects.count(), OrganRegion.objects.filter(CURRENT).count()) == (2, 0)

    def test_a_painted_liver_stays(self, cast, baseline):
        request_cascade(cast.reader, baseline.scan)
        painted = paint_organ(cast.reader, baseline.scan, "liver", {2: [0, 40]}, replaces=None)
        run_jobs()
        assert (OrganRegion.objects.get(CURRENT), CascadeResult.objects.count()) == (painted, 1)

    def test_other_networks_replace_what_was_automatic(self, cast, baseline, monkeypatch):
        request_cascade(cast.reader, baseline.scan)
        (old,) = waiting()
        monkeypatch.setattr("workers.handlers.cascade.networks_in_use", lambda trial: (None, "Ours"))
        request_cascade(cast.reader, baseline.scan)
        assert [each.weights for each in (*waiting(), OrganRegion.objects.get(CURRENT))] == ["Ours"] * 2
        assert [each.networks for each in CascadeResult.objects.all()] == [old.weights, "Ours"]

    def test_an_unsuitable_scan_gets_its_message_and_no_mask(self, cast, follow_up, client):
        scan = follow_up(hu=-900, phase="arterial")
        request_cascade(cast.reader, scan)
        assert (waiting(), OrganRegion.objects.count(), CascadeResult.objects.count()) == ([], 0, 0)
        assert "No liver was found in this scan." in room(client, cast.reader, scan).text
        scan.modality = "MR"
        with pytest.raises(InputError, match="needs CT"):
            request_cascade(cast.reader, scan)

    def test_many_at_once_serve_accepted_reads_and_start_none(self, cast, baseline, follow_up):
        follow_up(phase="arterial")
        unread = cast.scan(cast.timepoint(cast.patient("P2"), -5))
        assert len(request_cascades(cast.statistician, cast.trial, follow_ups=True)) == 2
        assert [each.read for each in waiting()] == [baseline.lesion.read]
        assert unread.cascade_results.exists() and not unread.study.timepoint.patient.reads.exists()

    def test_an_automatic_liver_does_not_hold_a_study_in_place(self, cast):
        scan = cast.scan(cast.timepoint(cast.patient(), -5))
        request_cascade(cast.reader, scan)
        assert len(waiting()) == 1
        withdraw_study(cast.coordinator, scan.study, **WHY)
        assert waiting() == []
