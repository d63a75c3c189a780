"""Who is calling the API, and which trials that opens."""

from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from ninja.security import HttpBearer, SessionAuth

from trialweb.accounts.models import User
from trialweb.api.models import Token
from trialweb.audit.routes import current_arrival
from trialweb.trials.changes import membership_of, refuse_limited, require
from trialweb.trials.models import Membership, Trial, TrialQuerySet
from trialweb.trials.roles import Right


@dataclass(frozen=True)
class Caller:
    user: User
    # A token opens one trial; a signed-in browser opens all of its user's.
    token: Token | None = None

    @property
    def trials(self) -> TrialQuerySet:
        trials = Trial.objects.visible_to(self.user)
        return trials.filter(pk=self.token.trial_id) if self.token else trials

    def trial_for(self, trial_id: int, right: Right | None = None) -> Trial:
        """The trial, if both the user's role and the token's scopes give the right. Looking needs none."""
        return self.membership_for(trial_id, right).trial

    def membership_for(
        self, trial_id: int, right: Right | None = None, *, limited: bool = False
    ) -> Membership:
        """`limited` admits blinded members and site users, so the route must keep to their sight."""
        if self.token and self.token.trial_id != trial_id:
            raise Http404
        membership = membership_of(self.user, trial_id)
        if not limited:
            refuse_limited(membership)
        if right:
            require(membership, right)
            if self.token and right.scope not in self.token.scopes:
                raise PermissionDenied(f"This token may not {right}. Make one with the scope {right.scope}.")
        return membership

    def require_browser(self, why: str) -> None:
        if self.token:
            raise PermissionDenied(f"{why} Use a signed-in browser.")


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        found = Token.find(token)
        if not (found and found.user.is_active):
            return None
        current_arrival().detail = f"token {found.pk}, {found.name}"
        return Caller(found.user, found)


class BrowserAuth(SessionAuth):
    def authenticate(self, request: HttpRequest, key: str | None) -> Caller | None:
        return Caller(request.user) if isinstance(request.user, User) else None


def caller_of(request: HttpRequest) -> Caller:
    return request.auth  # type: ignore[attr-defined]
