"""/api/v1/trials/{id}/members, /invitations and /tokens: who may reach a trial."""

from datetime import datetime
from typing import Annotated, Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.urls import reverse
from ninja import Field, Query, Schema, Status
from pydantic import StrictBool, StrictInt

from analysis.errors import InputError
from trialweb.accounts.services import find_user
from trialweb.api import services as tokens
from trialweb.api.access import TRIAL, Access, Amendable, found, narrowed, private_router
from trialweb.api.inputs import In, one_of
from trialweb.api.models import Token
from trialweb.api.paging import Page, Paging
from trialweb.trials import services
from trialweb.trials.models import Invitation, Membership
from trialweb.trials.roles import SCOPES, Right, Role

router = private_router("Members and tokens")

MEMBER = TRIAL + "members/{int:member_id}"
Scope = Annotated[str, one_of(SCOPES)]
# The reference has room for one type named Role, and that is a lesion's.
MemberRole = Annotated[str, one_of(Role.values)]


class RoleIn(In):
    role: MemberRole
    site: str | None = Field(description="The name of the one site that they may see, or null for all.")
    arm_access: StrictBool | None = Field(
        None,
        description="Whether they may see arms. Null hides them only in a central review. "
        "A change that leaves it out keeps it.",
    )


class MemberIn(RoleIn):
    username: str


class RoleChangeIn(RoleIn):
    replaces: str = Field(description="The `version` that you last read.")


class MemberOut(Amendable):
    id: int
    username: str = Field(alias="user.username")
    role: MemberRole
    site: str | None = Field(None, alias="site.name")
    arm_access: bool | None
    sees_arm: bool
    is_blinded: bool


class MemberFilters(Paging):
    role: MemberRole | None = None


class InvitationOut(Schema):
    id: int
    role: MemberRole
    site: str | None = Field(None, alias="site.name")
    arm_access: bool | None
    expires_at: datetime


class NewInvitationOut(Schema):
    id: int
    link: str = Field(description="It works once, and is not shown again.")


class TokenIn(In):
    name: str = Field(min_length=1, max_length=60)
    days: StrictInt = Field(90, ge=1, le=tokens.LONGEST_DAYS)
    scopes: list[Scope] = []


class TokenOut(Schema):
    id: int
    name: str
    scopes: list[str]
    expires_at: datetime


class NewTokenOut(Schema):
    id: int
    token: str = Field(description="It is not shown again.")


@router.get(TRIAL + "members", response=Page[MemberOut])
def list_members(request: HttpRequest, trial_id: int, query: Query[MemberFilters]) -> Any:
    members = Access(request, trial_id, Right.MANAGE).trial.memberships.select_related("user", "site")
    return query.page(narrowed(members, role=query.role).order_by("pk"))


@router.post(TRIAL + "members", response={201: MemberOut})
def add_member(request: HttpRequest, trial_id: int, member: MemberIn) -> Any:
    """Someone who has an account. Anyone else needs an invitation."""
    access = Access(request, trial_id, Right.MANAGE)
    user = find_user(member.username)
    return Status(201, services.add_member(access.user, access.trial, user, **_role(access, member)))


@router.put(MEMBER, response=MemberOut)
def change_member(request: HttpRequest, trial_id: int, member_id: int, change: RoleChangeIn) -> Membership:
    access = Access(request, trial_id, Right.MANAGE)
    members = access.trial.memberships.all()
    with access.amending(change.replaces, lambda: MemberOut.from_orm(found(members, member_id)).version):
        services.change_member(access.user, member := found(members, member_id), **_role(access, change))
    return member


@router.delete(MEMBER, response={204: None})
def remove_member(request: HttpRequest, trial_id: int, member_id: int) -> Any:
    access = Access(request, trial_id, Right.MANAGE)
    services.remove_member(access.user, found(access.trial.memberships.all(), member_id))
    return Status(204, None)


@router.get(TRIAL + "invitations", response=Page[InvitationOut])
def list_invitations(request: HttpRequest, trial_id: int, query: Query[Paging]) -> Any:
    """Those that can still be used."""
    return query.page(services.open_invitations(Access(request, trial_id, Right.MANAGE).trial))


@router.post(TRIAL + "invitations", response={201: NewInvitationOut})
def invite(request: HttpRequest, trial_id: int, invitation: RoleIn) -> Any:
    access = Access(request, trial_id, Right.MANAGE)
    secret = services.invite(access.user, access.trial, **_role(access, invitation))
    link = request.build_absolute_uri(reverse("invitation", args=[secret]))
    return Status(201, {"id": Invitation.id_of(secret), "link": link})


@router.delete(TRIAL + "invitations/{int:invitation_id}", response={204: None})
def cancel_invitation(request: HttpRequest, trial_id: int, invitation_id: int) -> Any:
    access = Access(request, trial_id, Right.MANAGE)
    services.cancel_invitation(access.user, found(services.open_invitations(access.trial), invitation_id))
    return Status(204, None)


@router.get(TRIAL + "tokens", response=Page[TokenOut])
def list_tokens(request: HttpRequest, trial_id: int, query: Query[Paging]) -> Any:
    """Your own that have not ended."""
    access = Access(request, trial_id, limited=True)
    return query.page(tokens.live_tokens(access.user, access.trial))


@router.post(TRIAL + "tokens", response={201: NewTokenOut})
def create_token(request: HttpRequest, trial_id: int, token: TokenIn) -> Any:
    """It needs a signed-in browser, so that a leaked token cannot outlive itself."""
    access = Access(request, trial_id, limited=True)
    access.caller.require_browser("A token cannot make tokens.")
    rights = [SCOPES[scope] for scope in token.scopes]
    secret = tokens.create_token(access.user, access.trial, name=token.name, days=token.days, scopes=rights)
    return Status(201, {"id": Token.id_of(secret), "token": secret})


@router.delete(TRIAL + "tokens/{int:token_id}", response={204: None})
def revoke_token(request: HttpRequest, trial_id: int, token_id: int) -> Any:
    """A token can revoke only itself."""
    access = Access(request, trial_id, limited=True)
    token = found(tokens.live_tokens(access.user, access.trial), token_id)
    if access.caller.token not in (None, token):
        raise PermissionDenied("A token can revoke only itself. Use a signed-in browser.")
    tokens.revoke_token(access.user, token)
    return Status(204, None)


def _role(access: Access, chosen: RoleIn) -> dict[str, Any]:
    site = None if chosen.site is None else access.trial.sites.filter(name__iexact=chosen.site).first()
    if chosen.site is not None and site is None:
        raise InputError("This trial has no site of that name. A site is added with its first patient.")
    return chosen.model_dump(include={"role", "arm_access"}, exclude_unset=True) | {"site": site}
