"""The words that people type for roles, statuses and flags."""

import re
import unicodedata
from typing import TypeVar

from analysis.response import Role, Status
from analysis.tables.numbers import MISSING

Meaning = TypeVar("Meaning")

_BLANKS = MISSING | {"-", "--", "–", "—"}
_NODE = re.compile(r"lymph|(?<![a-z])(?<!non.)(?<!extra.)(nodes?|nodal|ln|adenopathy)(?![a-z])")
_TOTAL = re.compile(
    r"(target(lesion)?s?|tl)?((sub|grand)?totals?|sum|sld|sod|sold|tmtb|tumou?rburden)"
    r"(of|the|all|sum|total|sld|sod|targets?|tls?|longest|lesions?|diam(eter)?s?|size|tumou?r|burden|mm|cm)*"
)


def is_total(lesion: str) -> bool:
    return bool(_TOTAL.fullmatch(word_key(lesion[:80])))


def is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


def word_key(text: str) -> str:
    """Without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def is_node(organ: str) -> bool:
    folded = organ.casefold()
    return bool(_NODE.search(re.sub(r"lymphang\w*|lymphoma|non.?lymph.?node", "", folded)))


def _by_word(words: dict[Meaning, str]) -> dict[str, Meaning]:
    return {word_key(word): meaning for meaning, spellings in words.items() for word in spellings.split(",")}


ROLES = _by_word(
    {
        Role.TARGET: "target, target lesion, T, TL, index",
        Role.NON_TARGET: "non-target, non-target lesion, NT, NTL, non-index",
        Role.NEW: "new, new lesion, NL, new target, new non-target",
    }
)
STATUSES = _by_word(
    {
        Status.MEASURED: "measured, measurable",
        Status.TOO_SMALL: "too small, too small to measure, TSTM, present but too small to measure",
        Status.ABSENT: "absent, gone, disappeared, resolved, not present, non-pathological",
        Status.PRESENT: "present, stable, persistent, pathological, non-CR/non-PD",
        Status.UNEQUIVOCAL_PROGRESSION: "unequivocal progression, progression, progressed, PD",
        Status.EQUIVOCAL: "equivocal, uncertain",
        Status.NOT_EVALUATED: "not evaluated, not evaluable, NE, not done, ND, not assessed, not assessable, "
        "not measured, not imaged, unevaluable, non-evaluable, inevaluable, missing, unknown",
    }
)
YES_OR_NO = _by_word({True: "yes, y, true, t, 1, x", False: "no, n, false, f, 0"})
NEW_LESIONS = _by_word(
    {
        Status.PRESENT: "yes, y, true, 1, x, present, unequivocal, new, PD",
        Status.EQUIVOCAL: "equivocal, uncertain",
        Status.ABSENT: "no, n, false, 0, none, absent",
        Status.NOT_EVALUATED: "NE, not evaluated, not evaluable",
    }
)
NON_TARGET_RESPONSES = STATUSES | _by_word(
    {
        Status.ABSENT: "CR, iCR, complete response",
        Status.PRESENT: "NN, SD, IR/SD, stable disease, non-iCR/non-iUPD, non-PD",
        Status.UNEQUIVOCAL_PROGRESSION: "progressive disease, unequivocal, iUPD, iCPD",
        Status.NOT_EVALUATED: "not all evaluated, not applicable, NED, none",
    }
)
NODAL = YES_OR_NO | _by_word({True: "nodal, node, lymph node", False: "non-nodal, extranodal"})
COMPLETE_PATHOLOGY = YES_OR_NO | _by_word(
    {True: "pCR, complete", False: "non-pCR, no pCR, RD, residual disease"}
)
EVENTS = _by_word(
    {
        True: "event, dead, died, death, deceased, progressed, progression, PD, recurred, recurrence, "
        "relapse, relapsed, recurred/progressed",
        False: "censored, censor, no event, alive, living, no progression, progression-free, disease-free, "
        "no recurrence, lost to follow-up",
    }
)
