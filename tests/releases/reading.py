"""What this version finds in a data folder: python -m tests.releases.reading KEPT.json FOUND.json"""

import hashlib
import json
import os
import sys
from datetime import datetime
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import django
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from tests.web.authenticator import code_for

TABLES = {
    "patients": "",
    "covariates": "",
    "measurements": "all_reads=true",
    "features": "patient=P1&patient=C00",
    "ultrasound": "",
    "calls": "all_reads=true",
    "endpoints": "all_reads=true",
    "predictions": "columns=patient,model,score,out_of_fold",
    "auc": "",
    "signatures": "",
    "adjudications": "",
    "queries": "",
}


def heads(*earlier):
    """Raises if the trail, a signature or a file is damaged."""
    call_command("verify", head=list(earlier), stdout=(printed := StringIO()))
    return printed.getvalue().split()


def fetch(client, path):
    response = client.get(path)
    assert response.status_code == 200, (path, response.status_code)
    return response


def sign_in(access):
    client = Client(SERVER_NAME="localhost")
    client.post(reverse("login"), {name: access[name] for name in ("username", "password")})
    assert client.get("/api/v1/trials").status_code == 401, "The second factor was not asked for."
    client.post(reverse("mfa_authenticate"), {"code": code_for(access["authenticator_key"])})
    fetch(client, "/api/v1/trials")
    return client


def open_pages(client):
    from trialweb.cuts.models import Cut
    from trialweb.predictions.models import Predictor
    from trialweb.trials.models import Patient

    for patient in Patient.objects.filter(code="P1"):
        for page in ("", f"patients/{patient.pk}/", "audit/"):
            fetch(client, f"/trials/{patient.trial_id}/{page}")
    for each in (*Predictor.objects.exclude(locked_model=None), *Cut.objects.all()):
        fetch(client, each.get_absolute_url())


def by_token(trial, token):
    from trialweb.cuts.models import Cut

    client = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {token}"})
    base = f"/api/v1/trials/{trial}"
    tables = {name: fetch(client, f"{base}/{name}?{query}").json()["items"] for name, query in TABLES.items()}
    cuts = {
        f"{cut.number}/{name}": sha256(fetch(client, f"{base}/cuts/{cut.number}/{name}").getvalue())
        for cut in Cut.objects.filter(trial=trial)
        for name in ("archive", "manifest", "tables/calls")
    }
    return tables | {"cuts": cuts}


def scores():
    """Worked out now, by each stored model."""
    from analysis.prediction import Model
    from trialweb.predictions.cohort import build_cohort
    from trialweb.predictions.models import Predictor
    from trialweb.reads.cases import load_cases

    found, cases = {}, {}
    for predictor in (each for each in Predictor.objects.all() if each.model):
        trial = predictor.trial
        if trial not in cases:
            cases[trial] = load_cases(trial, trial.patients.all())
        rows = build_cohort(cases[trial], predictor.design).study.rows
        predicted = Model.from_stored(predictor.model.parameters).predict(rows)
        name = f"{predictor.pk} {predictor.design.recipe}"
        found[name] = {code: each.score for code, each in predicted.items()}
    return found


def arrays():
    from trialweb.reads.models import Mask
    from trialweb.scans.models import Scan
    from trialweb.scans.voxels import load_region, load_volume, values_within
    from trialweb.ultrasound.models import Recording, Spectra
    from trialweb.ultrasound.stored import load_frames, load_maps

    masks = Mask.objects.order_by("pk")
    return {
        "scans": [sha256(load_volume(each).voxels) for each in Scan.objects.order_by("pk")],
        "masks": [sha256(values_within(each.measurement.scan, load_region(each.file))) for each in masks],
        "recordings": [sha256(load_frames(each).samples.tobytes()) for each in Recording.objects.all()],
        "maps": [sorted(load_maps(each).values) for each in Spectra.objects.all()],
    }


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def read(kept):
    call_command("migrate", verbosity=0)
    heads(*kept["heads"])
    open_pages(sign_in(kept["access"]))
    # Tokens expire, so they are tried on the day that they were made.
    with patch("trialweb.accounts.models.timezone", now=lambda: datetime.fromisoformat(kept["made_at"])):
        trials = {trial: by_token(trial, token) for trial, token in kept["access"]["tokens"].items()}
    found = {"trials": trials, "scores": scores(), "arrays": arrays()}
    # Signing in has added to a chain that the earlier version began.
    assert heads(*kept["heads"]) != kept["heads"]
    return found


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "trialweb.settings"
    django.setup()
    Path(sys.argv[2]).write_text(json.dumps(read(json.loads(Path(sys.argv[1]).read_text()))))
