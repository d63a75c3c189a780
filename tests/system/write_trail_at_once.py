"""Several connections write to the same chains at once, with values that databases store differently."""

import os
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "trialweb.settings"
django.setup()

from django.core.management import call_command  # noqa: E402
from django.db import IntegrityError, connection  # noqa: E402
from django.utils import timezone  # noqa: E402

from trialweb.accounts.models import User  # noqa: E402
from trialweb.audit.services import record_on_installation  # noqa: E402
from trialweb.trials.changes import log_access  # noqa: E402
from trialweb.trials.patients import add_patient  # noqa: E402
from trialweb.trials.services import create_trial  # noqa: E402

AWKWARD = {
    "zz": [1e23, -0.0, 1.0, 1e-7, 0.1 + 0.2, 2**70, 5e-324],
    "a": Decimal("1.50"),
    "é😀": timezone.now(),
}


def write(writer):
    for turn in range(5):
        record_on_installation("sign-in failed", "an unknown name")
        add_patient(user, trial, code=f"P{writer}-{turn}")
        log_access(user, trial, "file downloaded", "a file", **AWKWARD)
    connection.close()


call_command("migrate", verbosity=0, skip_checks=True)
if not User.objects.exists():
    User.objects.create_user("manager")
user = User.objects.get()
trial = create_trial(user, name=f"On {connection.vendor}")
with ThreadPoolExecutor(4) as pool:
    list(pool.map(write, range(4)))

statements = ["UPDATE audit_auditentry SET reason = 'x'", "DELETE FROM audit_auditentry"]
for statement in statements + ["TRUNCATE audit_auditentry"] * (connection.vendor == "postgresql"):
    try:
        connection.cursor().execute(statement)
    except IntegrityError:
        continue
    raise SystemExit(f"The database allowed: {statement}")
