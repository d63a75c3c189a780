"""Run by test_backup.py. `fill` makes a trial with one of everything; both print what there is to compare."""

import hashlib
import json
import os
import sys
from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZipFile

import django
from django.core.management import call_command


def fill(target):
    from tests.web import stand_ins
    from tests.web.cast import run_jobs
    from tests.web.rest.world import World
    from trialweb.cuts.services import request_cut
    from trialweb.jobs import broker
    from trialweb.scans.uploads import discard_finished_uploads, upload_study
    from workers.handlers import cascade, segment, track

    broker.wake_worker = lambda *message: None
    segment.outline_lesion, cascade.segment_liver = stand_ins.outline_lesion, stand_ins.segment_liver
    track.register, track.track_lesion = stand_ins.register, stand_ins.track_lesion
    call_command("migrate", verbosity=0)
    world = World()
    request_cut(world.manager, world.trial, name="Interim")
    run_jobs()
    discard_finished_uploads()
    waiting = world.timepoint(world.patient("P9"), -5)
    upload_study(world.coordinator, waiting, world.study(waiting))
    print(json.dumps(describe()))
    call_command("backup", target, stdout=sys.stderr)


def restore(source):
    from trialweb import ties
    from trialweb.accounts.models import User

    call_command("restore", source, stdout=sys.stderr)
    call_command("verify", stdout=sys.stderr)
    ties.check_storage()
    print(json.dumps(describe()))
    User.objects.create_user("next")


def describe():
    from django.conf import settings

    from trialweb.accounts.models import User
    from trialweb.exports import Selection
    from trialweb.exports.archive import write_archive
    from trialweb.scans.models import Scan
    from trialweb.scans.voxels import load_volume
    from trialweb.trials.models import Trial

    manager, trial = User.objects.get(username="manager"), Trial.objects.earliest("pk")
    write_archive(Selection.live(manager, trial), file := BytesIO(), "csv", datetime(2026, 1, 1, tzinfo=UTC))
    with ZipFile(file) as archive:
        tables = {name: archive.read(name).decode() for name in archive.namelist()}
    voxels = [hashlib.sha256(load_volume(scan).voxels).hexdigest() for scan in Scan.objects.order_by("pk")]
    return {"tables": tables, "voxels": voxels, "key": (settings.DATA_DIR / "secret-key").read_text()}


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "trialweb.settings"
    django.setup()
    {"fill": fill, "restore": restore}[sys.argv[1]](sys.argv[2])
