"""A trial with one of everything, which its manager has read, and the API's operations."""

import json
from collections import namedtuple
from contextlib import contextmanager
from functools import cache

from django.db import transaction
from django.test import Client

from tests.web.cast import Cast, ball_volume, proposed_tumour, run_jobs, settle
from tests.web.importing import upload
from tests.web.networks import ready_networks
from tests.web.sonography import outlined, phantom_for
from trialweb.api.routes import api
from trialweb.api.services import create_token
from trialweb.cuts.services import request_cut
from trialweb.jobs.models import Job
from trialweb.reads.region_editing import paint_organ
from trialweb.trials.roles import RIGHTS, Right
from trialweb.trials.services import invite

Operation = namedtuple("Operation", "method path")


@cache
def operations():
    """By the name of each route's function."""
    found = {}
    for path, methods in api.get_openapi_schema()["paths"].items():
        for method, definition in methods.items():
            name = definition["operationId"].rpartition("_routes_")[2]
            assert name not in found, f"Two routes are called {name}."
            found[name] = Operation(method, path)
    return found


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def token_of(user, trial, scopes=None):
    """With every scope that the user may grant, unless they are named."""
    held = RIGHTS[user.memberships.get(trial=trial).role]
    return create_token(user, trial, name="Test", days=1, scopes=held if scopes is None else scopes)


class World(Cast):
    def __init__(self, *, trained=False):
        super().__init__()
        self.second_reader, self.reader = self.reader, self.manager
        patient = self.patient(site="North")
        self.patient("P2", site="South")
        lesion = self.drawn(patient, {-5: 24, 56: 16})
        if trained:
            self.enrol_cohort()
        settle()
        for name in ("First", "Second") if trained else ():
            request_cut(self.manager, self.trial, name=name)
            run_jobs()
        finding = lesion.measurements.latest("pk")
        mask = finding.masks.get()
        invite(self.manager, self.trial, role="reader")
        self.token = token_of(self.manager, self.trial, list(Right))
        job = patient.jobs.first()
        self.ids = {
            "trial_id": self.trial.pk,
            "patient_id": patient.pk,
            "timepoint_id": finding.timepoint_id,
            "read_id": lesion.read_id,
            "lesion_id": lesion.pk,
            "finding_id": finding.pk,
            "mask_id": mask.pk,
            "proposal_id": proposed_tumour(finding).pk,
            "scan_id": finding.scan_id,
            "study_id": finding.scan.study_id,
            "job_id": job.pk,
            "member_id": self.monitor.memberships.get().pk,
            "invitation_id": self.trial.invitations.get().pk,
            "token_id": self.trial.tokens.get().pk,
            "file_id": self.trial.parameter_files.create(title="Own", text="setting: {}").pk,
            # Of a model and of a cut, then of a table and of a template.
            "number": 2,
            "name": "patients",
            "entry_id": (entry := self.entry(ball_volume(12))).pk,
            "upload_id": entry.upload_id,
            "region_id": paint_organ(self.manager, finding.scan, "aorta", {3: [0, 9]}, replaces=None).pk,
            "uploaded_id": finding.scan.imported_masks.create(label="Mass", file=mask.file, volume_mm3=1).pk,
            "cascade_id": ready_networks(self).pk,
            "role": "liver",
            "import_id": upload(self, "subject,arm\nP1,A").pk,
        }
        outline = outlined(self, finding.timepoint, phantom := phantom_for(self))
        run_jobs()
        self.ids |= {"phantom_id": phantom.pk, "recording_id": outline.recording_id}
        self.ids |= {"outline_id": outline.pk, "spectra_id": outline.spectra.get().pk}
        Job.objects.filter(pk=job.pk).update(state="failed")

    def call(self, name, body=None, *, token=None, query=None, files=None, client=None, **ids):
        """Ask for an operation with the world's ids, unless others are given."""
        operation = operations()[name]
        path = operation.path.format_map(_Ids(self.ids | ids))
        options = {"query_params": query}
        if client is None:
            client, options["headers"] = Client(), {"Authorization": f"Bearer {token or self.token}"}
        if files:
            return client.post(path, files, **options)
        text = "" if body is None else json.dumps(body)
        return client.generic(operation.method, path, text, "application/json", **options)

    def answer(self, name, body=None, **options):
        response = self.call(name, body, **options)
        assert response.status_code < 300, response.text
        return response.json() if response.content else None

    def items(self, name, /, **query):
        return self.answer(name, query=query)["items"]

    def version_for(self, name):
        """What an amendment has to send as `replaces`."""
        if name == "change_member":
            return self.items("list_members", role="monitor")[0]["version"]
        reading = name.replace("change_", "read_")
        is_amendment = operations()[name].method == "patch" and reading in operations()
        return self.answer(reading)["version"] if is_amendment else None


class _Ids(dict):
    def __missing__(self, name):
        return 1
