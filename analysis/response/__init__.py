"""Response calls and endpoints, in exact decimals, each with its reason. See docs/methods/response.md."""

from analysis.response.assessment import assess, assess_as_of
from analysis.response.best import response_rate
from analysis.response.checks import check_subject
from analysis.response.eligibility import baseline_warnings
from analysis.response.fragility import Fragility
from analysis.response.landmark import predicts_progression_free, progression_free_at
from analysis.response.protocol import Protocol
from analysis.response.records import ALLOWED_STATUSES, Finding, Lesion, Role, Status, Subject, Visit
from analysis.response.registry import CRITERIA, criteria_label, find_criteria
from analysis.response.results import Assessment, Best, Category, CensoredBy, Endpoint, VisitCall
from analysis.response.settings import (
    CENSORING_RULES,
    PROTOCOL_SETTINGS,
    CensoringRules,
    Setting,
    parse_setting,
)
from analysis.response.spelling import parse_criteria, parse_response
from analysis.response.survival import overall_survival, recurrence_free_survival
from analysis.response.wording import format_percent

__all__ = [
    "ALLOWED_STATUSES",
    "CENSORING_RULES",
    "CRITERIA",
    "PROTOCOL_SETTINGS",
    "Assessment",
    "Best",
    "Category",
    "CensoredBy",
    "CensoringRules",
    "Endpoint",
    "Finding",
    "Fragility",
    "Lesion",
    "Protocol",
    "Role",
    "Setting",
    "Status",
    "Subject",
    "Visit",
    "VisitCall",
    "assess",
    "assess_as_of",
    "baseline_warnings",
    "check_subject",
    "criteria_label",
    "find_criteria",
    "format_percent",
    "overall_survival",
    "parse_criteria",
    "parse_response",
    "parse_setting",
    "predicts_progression_free",
    "progression_free_at",
    "recurrence_free_survival",
    "response_rate",
]
