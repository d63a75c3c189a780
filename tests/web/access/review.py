"""A central review with one of everything, and with secrets planted in its record."""

import re
from datetime import date, timedelta
from decimal import Decimal

from analysis.response import Role
from tests.web.blinded import make_central
from tests.web.cast import Cast, ball_volume, day, line_across, proposed_tumour, run_jobs, settle
from tests.web.importing import upload
from tests.web.networks import ready_networks
from tests.web.rest.world import token_of
from tests.web.sonography import box, phantom_for, tissue
from trialweb.accounts.models import FirstAccountLink, User
from trialweb.cuts.services import request_cut
from trialweb.jobs.models import Job
from trialweb.reads.mask_editing import accept_mask
from trialweb.reads.region_editing import paint_organ
from trialweb.reads.services import Observation, add_lesion
from trialweb.review import signing
from trialweb.review.assignments import assign
from trialweb.review.queries import answer_query, raise_query
from trialweb.trials.models import Membership, Trial
from trialweb.trials.patients import add_timepoint, set_covariates
from trialweb.trials.roles import Right
from trialweb.trials.services import add_member, invite
from trialweb.ultrasound.services import add_recording, save_outline

PASSWORD = "a long phrase"
# By seat: the account, the lung target at baseline and on day 56, and why a call was overridden.
READS = {
    "first": ("larkspur", ("37.31", "11.93"), "Atelectasis"),
    "second": ("foxglove", ("53.87", "97.19"), "Effusion"),
}


class Review(Cast):
    """Both readers have signed two visits and disagree. Day 112 is open to them, and a later visit is not."""

    def __init__(self):
        super().__init__(simulated=True)
        self.enrol_cohort()
        outcomes = {"death": date(2025, 11, 23), "pfs_days": 437.625, "pfs_event": True}
        self.subject = self.patient("NORTH-41", site="North", arm="Zebrafinib", **outcomes)
        self.patient("SOUTH-77", site="South")
        set_covariates(self.coordinator, self.subject, {"marker": "Quillwort"})
        self._gather()
        self._scan()
        self.rows = {seat: self._read(seat) for seat in READS}
        settle()
        self._analyse()
        self._sign()
        self._query()
        self.secrets = self._secrets()

    def _gather(self):
        users = {role: getattr(self, role) for role in ("manager", "coordinator", "statistician", "monitor")}
        users |= {seat: self.member(name, "reader") for seat, (name, _, _) in READS.items()}
        users |= {
            "southern coordinator": self.member("southerner", "coordinator", "South"),
            "site": self.member("north-desk", "site", "North"),
            "southern site": self.member("south-desk", "site", "South"),
            "unassigned": self.member("unassigned", "reader"),
            "adjudicator": self.member("hawthorn", "adjudicator"),
        }
        for name in ("manager", "statistician"):
            Membership.objects.filter(user=users[name]).update(arm_access=True)
        self.tokens = {name: token_of(user, self.trial) for name, user in users.items()}
        neighbour = User.objects.create_user("neighbour")
        add_member(self.outsider, self.other_trial, neighbour, role="manager")
        self.tokens["neighbour"] = token_of(neighbour, self.other_trial, list(Right))
        self.users = users | {"neighbour": neighbour, "superuser": self.outsider}
        for user in self.users.values():
            user.set_password(PASSWORD)
            user.save()

    def _scan(self):
        self.visits = [self.timepoint(self.subject, offset) for offset in (-7, 56, 112)]
        last = add_timepoint(self.coordinator, self.subject, name="Farvisit", kind="follow-up", date=day(203))
        *self.scans, later = (self.scan(visit) for visit in (*self.visits[:2], last))
        self.phantom = phantom_for(self)
        self.recording, sweep = (
            add_recording(self.coordinator, visit, tissue(visit.pk), phantom=self.phantom)
            for visit in (self.visits[1], last)
        )
        self.later = {"timepoint_id": last.pk, "scan_id": later.pk, "study_id": later.study_id}
        self.later["recording_id"] = sweep.pk

    def _read(self, seat):
        reader, liver = self.users[seat], None
        for visit, scan in zip(self.visits, self.scans, strict=False):
            finding = self.target(visit, Observation(scan=scan, long_axis=line_across(24)), liver, reader)
            liver = finding.lesion
        before, after = (Observation(size_mm=Decimal(size)) for size in READS[seat][1])
        described = {"role": Role.TARGET, "organ": "Lung", "nodal": False}
        lung = add_lesion(reader, self.visits[0], observation=before, **described).lesion
        self.target(self.visits[1], after, lung, reader)
        outline = save_outline(reader, self.recording, box())
        region = paint_organ(reader, finding.scan, "aorta", {3: [0, 9]}, replaces=None)
        run_jobs()
        for each in liver.measurements.all():
            accept_mask(reader, each.masks.get())
        return {
            "read_id": liver.read_id,
            "lesion_id": liver.pk,
            "finding_id": finding.pk,
            "measurement_id": finding.pk,
            "mask_id": finding.masks.latest("pk").pk,
            "proposal_id": proposed_tumour(finding).pk,
            "region_id": region.pk,
            "outline_id": outline.pk,
            "spectra_id": outline.spectra.get().pk,
            "job_id": Job.objects.get(kind="segment", arguments__measurement=finding.pk).pk,
        }

    def _analyse(self):
        for name in ("First", "Second"):
            request_cut(self.manager, self.trial, name=name)
            run_jobs()
        scan, entry = self.scans[1], self.entry(ball_volume(12), actor=self.users["site"])
        mask = scan.study.timepoint.measurements.filter(scan=scan).first().masks.first()
        self.links = {
            "invitation": invite(self.manager, self.trial, role="monitor"),
            "first-account": FirstAccountLink.issue(timedelta(days=1))[1],
        }
        self.ids = {
            "trial_id": self.trial.pk,
            "patient_id": self.subject.pk,
            "patient_code": self.subject.code,
            "timepoint_id": self.visits[1].pk,
            "timepoint_name": self.visits[1].name,
            "scan_id": scan.pk,
            "study_id": scan.study_id,
            "recording_id": self.recording.pk,
            "uploaded_id": scan.imported_masks.create(label="Mass", file=mask.file, volume_mm3=1).pk,
            "entry_id": entry.pk,
            "upload_id": entry.upload_id,
            "import_id": upload(self, "subject,arm\nNORTH-41,Zebrafinib", user=self.manager).pk,
            "member_id": self.monitor.memberships.get().pk,
            "invitation_id": self.trial.invitations.get().pk,
            "file_id": self.trial.parameter_files.create(title="Own", text="setting: {}").pk,
            "cascade_id": ready_networks(self).pk,
            "phantom_id": self.phantom.pk,
            "model_number": self.subject.predictions.latest("pk").predictor.number,
            "cut_number": 2,
            **dict.fromkeys(["name", "template"], "patients"),
            **{
                "due_day": 280,
                "index": 3,
                "axis": 1,
                "parameter": "MBF",
                "role": "liver",
                "listing": "problems",
            },
        }

    def _sign(self):
        Trial.objects.filter(pk=self.trial.pk).update(scan_interval_days=56)
        make_central(self.trial)
        self.subject.trial.refresh_from_db()
        for seat in (*READS, "adjudicator"):
            assign(self.manager, [self.subject], self.users[seat], seat)
        for seat, (_, _, reason) in READS.items():
            reader = self.users[seat]
            for visit, overrides in zip(self.visits, ({}, {"irRECIST": ("irSD", reason)}), strict=False):
                seen = signing.sheet_of(signing.own_case(reader, visit), visit).content_hash
                signing.sign_visit(reader, visit, password=PASSWORD, seen_hash=seen, overrides=overrides)
        self.ids["adjudication_id"] = self.subject.adjudications.get(superseded_at=None).pk

    def _query(self):
        asked = raise_query(self.coordinator, self.scans[1], text="Was contrast given?")
        answer_query(self.users["site"], asked, text="Extravasation")
        self.ids["query_id"] = asked.pk
        self.rows["site"] = {"job_id": self.subject.jobs.filter(kind="intake").first().pk}
        self.rows["adjudicator"] = {}
        for seat in (*READS, "adjudicator"):
            query = raise_query(self.users[seat], self.scans[1], text=f"Doubt-of-{seat}")
            self.rows[seat]["query_id"] = query.pk

    def _secrets(self):
        score = self.subject.predictions.latest("pk").score
        patterns = {
            "arm": "Zebrafinib",
            "death": r"2025-11-23|23 Nov\w* 2025|Nov\w*\.? 23, 2025",
            "recorded PFS": r"437\.6\d*|438 days",
            "covariate": "Quillwort",
            "prediction": re.escape(f"{score:.12f}"[:8]) + r"\d*",
            "later visit": "Farvisit",
            "later date": r"2024-09-20|20 Sep\w* 2024|Sep\w*\.? 20, 2024",
            "northern code": "NORTH-41",
            "southern code": "SOUTH-77",
            "site's answer": "Extravasation",
            "adjudicator's name": "hawthorn",
            "adjudicator's query": "Doubt-of-adjudicator",
        }
        for seat, (name, sizes, reason) in READS.items():
            patterns[f"{seat} name"], patterns[f"{seat} reason"] = name, reason
            patterns[f"{seat} sizes"] = "|".join(
                rf"{re.escape(size[:-1])}(?:{size[-1]}0*| mm)" for size in sizes
            )
            patterns[f"{seat} query"] = f"Doubt-of-{seat}"
        return {name: re.compile(pattern) for name, pattern in patterns.items()}

    def secrets_in(self, text):
        """A number counts only when whole, since a longer one may hold it by chance."""
        return {
            name
            for name, pattern in self.secrets.items()
            for found in pattern.finditer(text)
            if not (found[0][0].isdigit() and text[found.start() - 1 : found.start()] in set("0123456789."))
            and not (found[0][-1].isdigit() and text[found.end() : found.end() + 1].isdigit())
        }

    def ids_for(self, caller):
        """Of the caller's own rows where they have some, and otherwise of the first reader's."""
        token = self.trial.tokens.filter(user=self.users.get(caller)).first() or self.trial.tokens.first()
        return self.rows["first"] | self.ids | self.rows.get(caller, {}) | {"token_id": token.pk}
