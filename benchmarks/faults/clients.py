"""Users of the REST API, who note everything that the server acknowledged."""

import io
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from threading import Event
from typing import Any

import numpy as np
import requests

from tests.analysis.imaging.dicom_studies import ROOT, ct_slice, to_bytes

SHAPE = (12, 48, 48)
# Across the ball in the middle of `study_zip`.
LINE = [[-2.0, 4.0, 15.0], [22.0, 4.0, 15.0]]


class Unanswered(Exception):
    """The request was not acknowledged, so it may or may not have taken effect."""


def study_zip(number: int, padding: int = 0) -> bytes:
    z, y, x = np.indices(SHAPE)
    ball = np.hypot(np.hypot(x - 20, y - 24), 2.5 * (z - 6)) <= 12
    voxels = (np.random.default_rng(number).normal(100, 5, SHAPE) - 60 * ball).astype(np.int16)
    uids = {"StudyInstanceUID": f"{ROOT}.9.{number}", "series": number, "PixelSpacing": [1, 1]}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for index, plane in enumerate(voxels):
            archive.writestr(
                str(index), to_bytes(ct_slice(2.5 * index, number=index + 1, pixels=plane, **uids))
            )
        if padding:
            archive.writestr("padding.txt", bytes(padding))
    return content.getvalue()


class Clients:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token, self._numbers = url, token, count(1)
        self.stopping = Event()
        # The count of uploads by their timepoint, and each size by its finding.
        self.uploads: Counter[int] = Counter()
        self.measurements: dict[int, float] = {}
        self.scans_read = 0
        self.answers: Counter[int | str] = Counter()
        self.surprises: list[str] = []

    def call(self, method: str, path: str, **body: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            response = requests.request(method, f"{self._url}/{path}", headers=headers, timeout=90, **body)
        except requests.RequestException as error:
            self.answers["none"] += 1
            raise Unanswered("no answer") from error
        self.answers[response.status_code] += 1
        if response.ok:
            return response.json()
        if response.status_code not in (503, 507):
            self.surprises.append(f"{method} {path} answered {response.status_code}: {response.text[:200]}")
        raise Unanswered(response.text)

    def repeat(self, work: Callable[[], object], pause: float) -> None:
        while not self.stopping.is_set():
            with suppress(Unanswered):
                work()
            time.sleep(pause)

    def new_visit(self) -> int:
        patient = self.call("POST", "records/patients", json={"code": f"P-{next(self._numbers)}"})
        visit = {"name": "Baseline", "kind": "baseline", "date": "2024-03-11"}
        return int(self.call("POST", f"records/patients/{patient['id']}/timepoints", json=visit)["id"])

    def upload(self, visit: int, padding: int = 0) -> None:
        number = next(self._numbers)
        self.call("POST", f"records/timepoints/{visit}/studies", files={"file": study_zip(number, padding)})
        self.uploads[visit] += 1

    def measure(self, visit: int, **how: Any) -> None:
        lesion = {"role": "target", "organ": "Kidney", **how}
        finding = self.call("POST", f"records/timepoints/{visit}/lesions", json=lesion)
        self.measurements[finding["id"]] = finding["size_mm"]

    def type_a_size(self) -> None:
        self.measure(visit := self.new_visit(), size_mm=10 + visit % 90)

    def read_a_scan(self) -> None:
        """This leads to an intake, a segmentation and features."""
        self.upload(visit := self.new_visit())
        while not (scans := self.call("GET", "records/scans", params={"timepoint": visit})["items"]):
            if self.stopping.wait(0.5):
                return
        self.call("POST", f"records/scans/{scans[0]['id']}/phase", json={"phase": "portal-venous"})
        self.measure(visit, scan=scans[0]["id"], long_axis=LINE)
        self.scans_read += 1
