"""Which of a trial's models a member may see. Pages and the API share this."""

from django.http import Http404

from trialweb.predictions.design import Design
from trialweb.predictions.models import Predictor
from trialweb.trials.models import Membership

UNTRAINABLE = "The model cannot be trained on the trial's current data."


def visible_predictors(membership: Membership) -> list[Predictor]:
    predictors = [
        each
        for each in membership.trial.predictors.in_use()
        if membership.sees_arm or not each.design.uses_arm
    ]
    site = membership.site
    return [each for each in predictors if site is None or not _names_others(each.design, site.name)]


def visible_predictor(membership: Membership, number: int) -> Predictor:
    for predictor in visible_predictors(membership):
        if predictor.number == number:
            return predictor
    raise Http404


def visible_problem(membership: Membership, problem: str) -> str:
    """A refusal may count the whole trial's outcomes, or name its sites."""
    return UNTRAINABLE if problem and membership.site_id else problem


def _names_others(design: Design, site: str) -> bool:
    """Its cohort, or the reasons for its predictions, would give another site's name away."""
    named = {str(each.value).casefold() for each in design.subgroup if each.field == "site"}
    return "site" in design.covariates or bool(named - {site.casefold()})
