"""The requests that benchmarks.growth times. They and their jobs run in one `trialweb shell`."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.test import Client

from benchmarks.scale import CENTRAL_REVIEW, PASSWORD
from trialweb.accounts.models import User
from trialweb.jobs.models import Job, State
from trialweb.reads.models import StoredDigest
from trialweb.trials.models import Patient
from workers.runner import run_job

PAGES, API = "/trials/1/", "/api/v1/trials/1/"
REPEATS = 5


class Member:
    def __init__(self, username: str) -> None:
        self.client = Client(SERVER_NAME="localhost")
        self.client.force_login(User.objects.get(username=username))

    def get(self, path: str) -> Any:
        return _content(self.client.get(path))

    def post(self, path: str, **values: Any) -> Any:
        kind: dict[str, Any] = {"content_type": "application/json"} if path.startswith(API) else {}
        return _content(self.client.post(path, values, **kind))


def _content(response: Any) -> Any:
    assert response.status_code < 400, response.content
    if response.streaming:
        return sum(map(len, response.streaming_content))
    return response.json() if "json" in response.get("Content-Type", "") else response.content


@contextmanager
def timed(step: str, repeats: int = 1) -> Iterator[None]:
    Path("/proc/self/clear_refs").write_text("5")
    began = time.process_time()
    yield
    seconds = (time.process_time() - began) / repeats
    peak = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps([step, seconds, int(peak) * 1024 / 1e6]), flush=True)


def finish(job: int) -> None:
    run_job(job)
    assert (done := Job.objects.get(pk=job)).state == State.SUCCEEDED, done.message


def exports(owner: Member) -> None:
    owner.get(API + "patients?format=csv")
    StoredDigest.objects.all().delete()
    for step, path in {
        "full export, with no digests": "export.zip",
        "full export": "export.zip",
        "full export as XPT": "export.zip?format=xpt",
        "CDISC TR as Dataset-JSON": "tr?format=dataset-json",
        "measurements as Excel": "measurements?format=xlsx",
    }.items():
        with timed(step):
            owner.get(API + path)


def cuts(owner: Member) -> None:
    owner.get(API + "cuts")
    with timed("freeze a cut"):
        finish(owner.post(API + "cuts", name="All")["job"])
    with timed("freeze with a cut-off, and compare"):
        finish(owner.post(API + "cuts", name="Interim", cutoff="2013-06-30")["job"])
    with timed("list the changes"):
        assert owner.get(API + "cuts/2/changes")["count"]


def reading(reader: Member) -> None:
    """Of a blinded reader who has every patient. The first round is a warm-up."""
    baselines = [each.timepoints.get(kind="baseline").pk for each in Patient.objects.all()[: 2 * REPEATS + 2]]
    lesion = {"organ": "Liver", "status": "measured", "size_mm": 25}

    def sign_by_page(visit: int) -> None:
        form = reader.get(path := f"{PAGES}timepoints/{visit}/sign/").decode()
        seen = re.findall(r'name="seen"[^>]* value="(\w+)"', form)[0]
        assert not reader.post(path, password=PASSWORD, seen=seen), "The page refused the signature."

    def sign_by_api(visit: int) -> None:
        seen = reader.get(f"{API}records/timepoints/{visit}/signing")["content_hash"]
        reader.post(f"{API}records/timepoints/{visit}/signatures", password=PASSWORD, seen_hash=seen)

    def add_by_page(visit: int) -> None:
        reader.post(f"{PAGES}timepoints/{visit}/findings/", lesion="target", **lesion)

    def add_by_api(visit: int) -> None:
        reader.post(f"{API}records/timepoints/{visit}/lesions", role="target", **lesion)

    for step, act, (first, *others) in (
        ("add a measurement by page", add_by_page, baselines[::2]),
        ("add a measurement by API", add_by_api, baselines[1::2]),
        ("open the reading room", lambda visit: reader.get(f"{PAGES}timepoints/{visit}/"), baselines[::2]),
        ("sign by page", sign_by_page, baselines[::2]),
        ("sign by API", sign_by_api, baselines[1::2]),
        ("a blinded reader's poll", lambda _: reader.get(PAGES + "activity.json"), baselines[::2]),
    ):
        act(first)
        with timed(step, REPEATS):
            for visit in others:
                act(visit)


def main() -> None:
    exports(owner := Member("owner"))
    cuts(owner)
    exec(CENTRAL_REVIEW, {})
    reading(Member("first"))
