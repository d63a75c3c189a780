import logging

import pytest
from django.conf import settings as django_settings
from django.db import transaction
from django.test import override_settings

from tests.web.access.review import Review
from trialweb.api.routes import api


@pytest.fixture(scope="module")
def seeded(django_db_setup, django_db_blocker, no_networks, tmp_path_factory):
    location = {"OPTIONS": {"location": tmp_path_factory.mktemp("files")}}
    files = django_settings.STORAGES | {"default": django_settings.STORAGES["default"] | location}
    # Making it takes longer than a hundred refusals.
    schema = api.get_openapi_schema()
    with django_db_blocker.unblock(), transaction.atomic(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("workers.runner.close_old_connections", lambda: None)
        patch.setattr("workers.runner.PROGRESS_SECONDS", 60)
        patch.setattr(api, "get_openapi_schema", lambda **_: schema)
        with override_settings(STORAGES=files):
            made = Review()
        yield made, files
        transaction.set_rollback(True)


@pytest.fixture
def review(seeded, woken, settings, caplog):
    caplog.set_level(logging.ERROR, "django.request")
    made, settings.STORAGES = seeded
    return made
