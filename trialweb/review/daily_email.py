"""A daily count of a member's work. Mail is not private, so it names no patient."""

import logging
from datetime import datetime

from django.conf import settings
from django.core.mail import send_mail
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.review.models import DailyEmail
from trialweb.review.worklist import worklist
from trialweb.trials.changes import check_fields, membership_of, user_change
from trialweb.trials.models import Trial

EARLIEST_HOUR = 5
# The sweep has leases to look after too, and comes round again in seconds.
EMAILS_PER_SWEEP = 5

logger = logging.getLogger(__name__)


def choose_daily_email(actor: User, trial: Trial, *, address: str, origin: str) -> None:
    """An empty address stops it. `origin` is where the member reaches this server, for the links."""
    with user_change(actor, None, trial) as change:
        member = membership_of(actor, trial.pk)
        old = DailyEmail.objects.filter(membership=member).first()
        if not address:
            if old:
                change.remove("daily email stopped", old)
            return
        if not settings.SENDS_EMAIL:
            raise InputError("This server sends no email. Its administrator can set TRIALWEB_EMAIL_URL.")
        new = DailyEmail(membership=member, address=address, origin=origin)
        check_fields(new)
        if old:
            change.edit("daily email changed", old, address=address, origin=origin)
        else:
            change.add("daily email started", new)


def send_daily_emails(now: datetime | None = None) -> None:
    now = now or timezone.now()
    if not settings.SENDS_EMAIL or now.hour < EARLIEST_HOUR:
        return
    waiting = DailyEmail.objects.exclude(handled_on__gte=now.date())
    active = waiting.filter(membership__user__is_active=True).select_related("membership__user")
    for wish in active[:EMAILS_PER_SWEEP]:
        # Claimed before it is sent, so that only one of several workers sends it.
        if waiting.filter(pk=wish.pk).update(handled_on=now.date()):
            try:
                _send(wish, now)
            except OSError as error:
                logger.warning("The %s was not sent: %s", wish, error)


def _send(wish: DailyEmail, now: datetime) -> None:
    member = membership_of(wish.membership.user, wish.membership.trial_id)
    work = worklist(member, today=now.date())
    if not work.total:
        return
    origin = f"https://{settings.PUBLIC_HOST}" if settings.PUBLIC_HOST else wish.origin
    home, name = origin + member.trial.get_absolute_url(), " ".join(member.trial.name.split())
    counts = [
        f"{kind.label}: {count:,}\n{home}?kind={kind.name}"
        for kind, count in work.counts.items()
        if not kind.is_dormant
    ]
    body = "\n\n".join([f"Waiting in {name}:", *counts, f"You can stop this email at {home}"])
    send_mail(f"{name}: {work.total:,} to do", body, None, [wish.address])
