"""The trail cannot be rewritten, and `trialweb verify` notices when it has been."""

import json
from io import StringIO

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command, execute_from_command_line
from django.db import IntegrityError, connection, transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis.errors import InputError
from tests.web.disputing import Panel
from trialweb.audit import guards
from trialweb.audit.hashing import ORIGIN, canonical, link
from trialweb.audit.models import AuditEntry, Chain, WriteOnce
from trialweb.provenance import fingerprint
from trialweb.reads.models import Signature
from trialweb.review.models import Decision
from trialweb.trials.models import Course

ENTRIES = "audit_auditentry"
THIRD = "chain_id = {trial} AND number = 3"
COPIED = (
    "at, actor_name, route, route_detail, trial_id, action, subject_type, subject_id, subject, before, after"
)
COPIED += ", reason, salt, previous, hash, chain_id"


def run(*statements, **values):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement.format(**values))


def tamper(*statements, **values):
    guards.remove()
    run(*statements, **values)
    guards.install()


def heads(*arguments):
    call_command("verify", *arguments, stdout=(out := StringIO()), stderr=StringIO())
    return out.getvalue()


def faults(*arguments):
    out, err = StringIO(), StringIO()
    with pytest.raises(CommandError, match=r"faults? found"):
        call_command("verify", *arguments, stdout=out, stderr=err)
    assert not out.getvalue()
    return err.getvalue()


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE {ENTRIES} SET reason = 'x'",
        f"DELETE FROM {ENTRIES}",
        f"INSERT OR REPLACE INTO {ENTRIES} SELECT * FROM {ENTRIES}",
        "UPDATE audit_chain SET length = length - 1",
        "DELETE FROM audit_chain",
    ],
)
def test_the_database_refuses_to_rewrite_the_trail(cast, statement):
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        run(statement)


def test_flush_is_refused_on_the_command_line(cast):
    with pytest.raises(InputError, match="erase the audit trail"):
        execute_from_command_line(["trialweb", "flush", "--no-input"])
    assert AuditEntry.objects.exists()


def test_write_once_rows_refuse_bulk_changes():
    models = [model for model in apps.get_models() if issubclass(model, WriteOnce)]
    assert {AuditEntry, Course, Signature} <= set(models)
    for model in models:
        with pytest.raises(TypeError, match="never deleted"):
            model.objects.all().delete()
        for values in ({"id": 1}, {"superseded_at": None}):
            with pytest.raises(TypeError, match="never overwritten"):
                model.objects.update(**values)


def test_a_row_is_superseded_in_bulk_only_once(cast):
    courses = cast.patient().courses
    assert [courses.update(superseded_at=timezone.now()) for _ in range(2)] == [1, 0]


TAMPERINGS = {
    "removed": ([f"DELETE FROM {ENTRIES} WHERE {THIRD}"], "entry 3 was removed"),
    "first removed": (
        [f"DELETE FROM {ENTRIES} WHERE chain_id = {{trial}} AND number = 1"],
        "entry 1 was removed",
    ),
    "tail": (
        [f"DELETE FROM {ENTRIES} WHERE chain_id = {{trial}} AND number > 4"],
        "entries 5 to 6 were cut off",
    ),
    "inserted": (
        [f"INSERT INTO {ENTRIES} ({COPIED}, number) SELECT {COPIED}, 7 FROM {ENTRIES} WHERE {THIRD}"],
        "entry 7 was inserted",
    ),
    "swapped": (
        [
            f"UPDATE {ENTRIES} SET number = -number WHERE chain_id = {{trial}} AND number IN (3, 4)",
            f"UPDATE {ENTRIES} SET number = 7 + number WHERE number < 0",
        ],
        "entry 3 (row",
    ),
    "shown later": ([f"UPDATE {ENTRIES} SET id = 9999 WHERE {THIRD}"], "out of order with entry 3"),
    "chain": (
        [f"DELETE FROM {ENTRIES} WHERE chain_id = {{trial}}", "DELETE FROM audit_chain WHERE id = {trial}"],
        "the whole chain was removed",
    ),
    "trial and chain": (
        [
            f"DELETE FROM {ENTRIES} WHERE chain_id = {{trial}}",
            "DELETE FROM audit_chain WHERE id = {trial}",
            "DELETE FROM trials_membership WHERE trial_id = {trial}",
            "DELETE FROM trials_trial WHERE id = {trial}",
        ],
        "the whole chain was removed",
    ),
}


@pytest.mark.parametrize("name", TAMPERINGS)
def test_verify_names_what_was_tampered_with(cast, name):
    statements, expected = TAMPERINGS[name]
    tamper(*statements, trial=cast.trial.pk)
    found = faults()
    assert f"Trail of trial {cast.trial.pk}: " in found and expected in found
    assert f"trial {cast.other_trial.pk}:" not in found


def test_verify_notices_a_change_to_any_column(cast):
    unusual = {"at": "'2020-01-01 00:00:00'", "before": "'[1]'", "after": "'[1]'", "actor_id": "NULL"}
    columns = {field.column for field in AuditEntry._meta.concrete_fields} - {"id", "chain_id", "number"}
    for column in columns:
        with transaction.atomic():
            tamper(
                f"UPDATE {ENTRIES} SET {column} = {unusual.get(column, 999)} WHERE {THIRD}",
                trial=cast.trial.pk,
            )
            assert "entry 3 (row" in faults(), column
            transaction.set_rollback(True)


def test_verify_notices_a_removed_installation_chain_and_missing_triggers(cast):
    guards.remove()
    run(f"DELETE FROM {ENTRIES} WHERE chain_id = 0", "DELETE FROM audit_chain WHERE id = 0")
    found = faults()
    assert "no record of its opening" in found and f"{ENTRIES}_no_delete is missing" in found


def test_only_a_kept_head_exposes_a_chain_that_was_hashed_again(cast, tmp_path):
    (kept := tmp_path / "heads.txt").write_text(heads())
    cast.patient()
    assert heads("--against", str(kept)) != kept.read_text()
    guards.remove()
    head = ORIGIN
    for entry in AuditEntry.objects.filter(chain=cast.trial.pk).order_by("number"):
        values = {"reason": "Rewritten" if entry.number == 3 else entry.reason, "previous": head}
        entry.reason = values["reason"]
        head = link(head, entry.content)
        AuditEntry._base_manager.filter(pk=entry.pk).update(hash=head, **values)
    Chain.objects.filter(pk=cast.trial.pk).update(head=head)
    guards.install()
    assert head in heads()
    assert "entry 6 is not the one in the kept head" in faults("--against", str(kept))
    assert "the whole chain was removed" in faults("--head", f"trial-999:1:{head}")


def test_unusable_heads_are_refused(tmp_path):
    (tmp_path / "empty").touch()
    for arguments in (
        ["--head", "trial-1"],
        ["--against", tmp_path / "empty"],
        ["--against", tmp_path / "no"],
    ):
        with pytest.raises(InputError):
            heads(*map(str, arguments))


def test_verify_checks_each_signature(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    panel = Panel()
    panel.chooses(panel.disputed(), panel.ann)
    assert heads()
    for model in (Decision, Signature):
        row, forged = model.objects.last(), {"sum_mm": "21"}
        rows, name = model._base_manager.filter(pk=row.pk), f"{model.__name__} {row.pk}"
        rows.update(content=forged)
        assert f"{name} (of read {row.read_id}): its content does not match its hash" in faults()
        rows.update(content_hash=fingerprint(forged))
        assert f"{name} (of read {row.read_id}): it differs from the audit trail's record" in faults()
        rows.delete()
        assert f"{name} is in the audit trail, but was removed" in faults()


def test_canonical_content_is_as_documented():
    values = {"b": [1.0, -0.0, 1e23, 0.1, 1e-7], "a": {10: "é", 9: None}}
    assert canonical(values) == '{"a":{"10":"\\u00e9","9":null},"b":[1,0,100000000000000000000000,0.1,1e-07]}'


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.text(), st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.text())
)
def test_canonical_content_survives_being_stored_in_any_order(values):
    assert canonical(json.loads(json.dumps(dict(reversed(values.items()))))) == canonical(values)
