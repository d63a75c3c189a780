"""One request as one caller, undone afterwards: its status, all that it showed, and what it changed."""

import gzip
import json
import re
from collections import namedtuple
from copy import deepcopy
from io import BytesIO
from zipfile import ZipFile

import pyarrow.parquet
from django.contrib.messages import get_messages
from django.db import connection
from django.test import Client

from tests.web.access.bodies import BODIES
from tests.web.rest.world import undone
from trialweb.reads.models import StoredDigest

Answer = namedtuple("Answer", "status location text changed")

WRITE = re.compile(r'(?:INSERT (?:OR \w+ )?INTO|UPDATE|DELETE FROM) "(\w+)"')
# Looking may renew a session or a cache. An audit entry is noticed by its chain, which is quicker to compare.
UNWATCHED = {"django_session", "reads_storeddigest", "audit_auditentry"}


class Caller:
    def __init__(self, review, name, token=None):
        self.review, self.name, self.token = review, name, token
        self.ids = review.ids_for(name)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.client = Client(headers=headers, raise_request_exception=False)
        if name in review.users and not token:
            self.client.force_login(review.users[name])
        self.cookies = self.client.cookies

    def ask(self, route, **ids):
        written = set()

        def watch(execute, sql, *arguments):
            written.update(WRITE.findall(sql[:80]))
            return execute(sql, *arguments)

        self.client.cookies = deepcopy(self.cookies)
        with undone():
            with connection.execute_wrapper(watch):
                response = self._send(route, self.ids | ids)
                text = _shown(response)
            after = {table: _rows(table) for table in written - UNWATCHED}
            is_looking = route.method == "get" and "reads_storeddigest" in written
            digests = list(StoredDigest.objects.all()) if is_looking else []
        if digests:
            # Kept as a server keeps them, since deriving them for each request takes most of its time.
            StoredDigest.objects.all().delete()
            StoredDigest.objects.bulk_create(digests)
        changed = {table for table, rows in after.items() if rows != _rows(table)}
        return Answer(response.status_code, response.get("Location", ""), text, changed)

    def _send(self, route, ids):
        """A parameter that the trial has no id for is a KeyError."""
        number = next((ids[f"{kind}_number"] for kind in ("model", "cut") if f"/{kind}s/" in route.path), 0)
        path = route.path.format_map(ids | {"number": number, "secret": self.review.links.get(route.name)})
        query = filled(route.query, ids)
        body = BODIES.get(route.name) if route.is_api else None
        if callable(body):
            return self.client.post(path, body(self.review))
        if not route.is_api:
            return getattr(self.client, route.method)(path, query_params=query)
        text = "" if body is None else json.dumps(filled(body, ids))
        return self.client.generic(route.method, path, text, "application/json", query_params=query)


def filled(body, ids):
    """A value that is the name of an id stands for that id."""
    if isinstance(body, dict):
        return {key: filled(value, ids) for key, value in body.items()}
    if isinstance(body, list):
        return [filled(value, ids) for value in body]
    return ids.get(body, body)


def _rows(table):
    with connection.cursor() as cursor:
        cursor.execute(f'SELECT * FROM "{table}" ORDER BY 1')
        return cursor.fetchall()


def _shown(response):
    messages = map(str, get_messages(response.wsgi_request))
    raised = [repr(response.exc_info[1])] if response.exc_info else []
    return "\n".join([*raised, unpacked(response.getvalue()), *response.headers.values(), *messages])


def unpacked(content):
    """A workbook is a ZIP too."""
    if content.startswith(b"PK\3\4"):
        with ZipFile(BytesIO(content)) as archive:
            return "\n".join(f"{name}\n{unpacked(archive.read(name))}" for name in archive.namelist())
    if content.startswith(b"\x1f\x8b"):
        return unpacked(gzip.decompress(content))
    if content.startswith(b"PAR1"):
        return str(pyarrow.parquet.ParquetFile(BytesIO(content)).read().to_pydict())
    return content.decode(errors="replace")
