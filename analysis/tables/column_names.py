"""What a column's name says that it holds."""

import re
from typing import NamedTuple

from analysis.response import parse_criteria
from analysis.tables.words import word_key

_WHO = "(patient|subject|participant|pt|pat|subj)"
_ID = "(id|code|number|no|nr|num|identifier)"
_LESION = "(lesion|tumou?r|targetlesion)"
_LENGTH = "(in)?(mm|cm|millimet(er|re)s?|centimet(er|re)s?)?"
_TIME = "(time|duration)?(in)?(d|days?|w|wks?|weeks?|mos?|mths?|months?|y|yrs?|years?)?"
_FLAG = "(event|status|stat|flag|ind|indicator|censor|censored|censoring|cens|cnsr)(flag|indicator)?"
_DURATIONS = {
    "pfs": "(pfs|progressionfreesurvival)",
    "ttp": "(ttp|timetoprogression)",
    "os": "(os|overallsurvival|survival)",
    "rfs": "(rfs|(recurrence|relapse)freesurvival)",
}


def _dated(event: str) -> str:
    return f"({event})(date|dt|dtc|on)|date(of)?({event})"


_START = "(treatment|therapy|trt|tx|rx)start|startof(treatment|therapy)|first(dose|treatment)"
_NEW_THERAPY = "(new|next|subsequent)(anticancer|systemic|cancer)*(therapy|treatment|tx|rx)(start)?"
_ALIVE = "last(known)?(alive|contact|followup|fu|seen)"

# Patterns for a name without case, spacing or punctuation. Where several columns match a field,
# the one that matches its earliest pattern is taken.
_PATTERNS: dict[str, tuple[str, ...]] = {
    "patient": (
        "usubjid",
        f"(unique|clinicaltrial|trial|study)?{_WHO}{_ID}?|{_WHO}(anon|pseudo)[a-z]*|tciaid|pid",
        f"(record|case){_ID}|id",
        "case",
    ),
    "site": (f"(trial|study)?(site|cent(er|re)|institution){_ID}?", "(site|cent(er|re))name"),
    "arm": ("(study|trial|treatment|randomi[sz]ed|planned)?arm|treatmentgroup|trt01p", "armcd"),
    "complete_pathology": ("pcr(status)?|pathologic(al)?completeresponse|completepathology",),
    "initial": (f"(initial|pretreatment)({_LESION})?(size|diameter){_LENGTH}|initialmm",),
    "residual": (f"residual({_LESION})?(size|diameter)?{_LENGTH}|pathologysize{_LENGTH}",),
    "randomisation": (_dated("randomi[sz](ation|ed)|rand"), "randomi[sz]ation"),
    "treatment_start": (f"{_START}|{_dated(_START)}|trtsdt|rfxstdtc", "start(date)?|c1d1(date)?"),
    "new_therapy": (f"{_dated(_NEW_THERAPY)}|nactdt", _NEW_THERAPY),
    "recurrence": (_dated("recurrence|relapse"), "recurrence|relapse"),
    "progression": (
        _dated(
            "(first|disease|radiologic(al)?|documented)*(progression|progressed|prog|pd)|progressivedisease"
        ),
        "(disease)?progression|pd",
    ),
    "withdrawal": (f"{_dated('(consent|study)?withdraw(al|n)(ofconsent)?')}|wdrawdt", "withdrawal"),
    "death": (f"{_dated('death|died|dth|deceased')}|dod", "death|died"),
    "last_alive": (f"{_dated(_ALIVE)}|lstalvdt", _ALIVE),
    **{name: (f"{words}{_TIME}",) for name, words in _DURATIONS.items()},
    **{f"{name}_event": (f"{words}{_FLAG}|{_FLAG}{words}",) for name, words in _DURATIONS.items()},
    "visit": ("(a|study)?visit(name|label|id)?|timepoint(name|id)?", "assessment|tp"),
    "visit_number": ("(visit|timepoint)(number|no|nr|num|order|n)|avisitn",),
    "date": (
        _dated("scan|assessment|exam(ination)?|imaging|image|ct|evaluation"),
        _dated("visit|study"),
        "date|adt",
    ),
    "study_day": ("(study|treatment|trt|scan|visit)day|ady", "day"),
    "baseline": ("(is)?baseline(flag)?|ablfl",),
    "reader": (f"(reader|radiologist|assessor|evaluator|reviewer|rater|observer){_ID}?",),
    "accepted": ("(is)?accepted(read|flag)?",),
    "lesion": (f"lesion({_ID}|name|label)?|(tumou?r|link){_ID}",),
    "role": (f"({_LESION})?role|lesion(type|category|class)|targetnontarget",),
    "organ": (f"({_LESION})?(organ|location)|(lesion|anatomic(al)?|organ|body)(site|location|region)",),
    "nodal": ("(is)?(nodal|node|lymphnode)(flag|yn|yesno)?",),
    "size": (
        f"({_LESION})?((long|longest|max|maximum)?(diameter|diam)|longaxis|ld|ldiam){_LENGTH}",
        f"({_LESION})?(size|measurement){_LENGTH}",
    ),
    "short_axis": (f"({_LESION})?(short(est)?(axis)?(diameter|diam)|shortaxis|sad|lperp){_LENGTH}",),
    "viable": (f"(viable|enhancing)({_LESION})?(diameter|diam|size)?{_LENGTH}",),
    "unit": ("(size|diameter|measurement|length)?units?",),
    "status": (f"({_LESION})(status|state)|tumstate", "status|state"),
    "mean_hu": ("(mean)?(hu|(density|attenuation)(in)?(hu)?)|humean",),
    "slice_thickness": (f"slicethickness{_LENGTH}",),
    "criteria": ("(response)?criteri(a|on)",),
}
_COMPILED = {field: tuple(map(re.compile, patterns)) for field, patterns in _PATTERNS.items()}

_SUM = re.compile(
    f"(sum(of)?(the)?(target|longest|lesion)*(diameters?|diam|s)?|targetsum|sld|sod|tmtb){_LENGTH}"
)
_RESPONSE = re.compile("(overall|visit|timepoint|recorded)*(response|resp|call)|ovrlresp")
_SIGNS = {
    "new_lesions": re.compile("(any)?newlesions?(present|seen|flag|yn|yesno|status)?|newlprog|newlind"),
    "non_target": re.compile(
        "(nontargets?|ntl?)(lesions?|disease)?(response|resp|status|assessment)?|ntrgresp"
    ),
}
_LESION_NUMBER = re.compile(
    r"(?i)(?<![a-z])(?<!non.)(?<!new.)(target[ _]lesion|lesion|target|tl|t|l)[ _#]*\d{1,2}(?!\d)"
)
_IDENTIFIER = re.compile(
    rf"({_WHO}s?|first|last|middle|family|given|maiden|full|sur|fore|nick|[fl])?names?|({_WHO})?initials"
    r"|.*(birth(?!weight|place)|address|email|phone|postcode|postalcode|zipcode|socialsecurity|medicalrecord"
    r"|passport|insurance(id|no|number)|accession|firstname|lastname|surname|patientname).*"
    rf"|(nhs|hospital|national|chart){_ID}|mobile|street|city|zip|fax|brthdtc?"
)
_IDENTIFIER_WORDS = {"mrn", "dob", "ssn", "nhs"}
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")
_READER = re.compile(r"(?:reader|radiologist|rater|observer|rad|r)?(\d{1,2})")
_VISIT = re.compile(r"(week|wk|month|day|cycle|visit|followup|fu)(\d{1,3})")
_VISIT_WORDS = {"bl": "Baseline", "baseline": "Baseline", "fu": "Follow-up", "followup": "Follow-up"}
_JOINED_TO_NEXT = re.compile(
    r"reader|radiologist|rater|observer|week|wk|month|day|cycle|visit|followup|follow"
)
_DATE_HINT = re.compile(r"(?i)\(?\b[dmy]{2,4}([-/.][dmy]{2,4}){2}\)?|\((y/n|yes/no)\)")
_MAX_NAME_LENGTH = 120


class CallColumn(NamedTuple):
    field: str
    """One of CALL_FIELDS; "" where the name gives only criteria, so that the cells must show which."""
    reader: str
    criteria: str
    visit: str


def _key(name: str) -> str:
    """Without hints on how to fill the column in, such as (dd/mm/yyyy)."""
    name = name.replace("%", " percent ")
    return word_key(_DATE_HINT.sub("", name[:_MAX_NAME_LENGTH]))


def match_field(name: str) -> tuple[str, int] | None:
    """The field, and a rank that is 0 for its surest names."""
    # A remark such as (if any) cannot change what a date is of, but (% change) would change a size.
    key = _key(re.sub(r"\(.*\)", "", name[:_MAX_NAME_LENGTH]) if "date" in name.casefold() else name)
    ranked = ((field, rank, each) for field, every in _COMPILED.items() for rank, each in enumerate(every))
    return next(((field, rank) for field, rank, pattern in ranked if pattern.fullmatch(key)), None)


def is_identifier(name: str) -> bool:
    """Whether it looks like a column that would identify a person."""
    words = re.findall(r"[a-z]+", name.casefold())
    return bool(_IDENTIFIER.fullmatch(_key(name)) or _IDENTIFIER_WORDS.intersection(words))


def match_wide(name: str) -> tuple[str, dict[str, str]] | None:
    """The field and options of a name such as "Week 8 date", "Baseline (mm)" or "Lesion 2 size"."""
    name = name[:_MAX_NAME_LENGTH].replace("%", " percent ")
    lesion = _LESION_NUMBER.search(name)
    options = {"lesion": lesion[0].replace("_", " ")} if lesion else {}
    rest = []
    for word in _joined_words(_DATE_HINT.sub("", _LESION_NUMBER.sub(" ", name, count=1))):
        part, value = _call_part(word)
        if part == "visit" and part not in options:
            options[part] = value
        else:
            rest.append(word)
    key = "".join(rest)
    field = "size" if re.fullmatch(_LENGTH, key) else (match_field(key) or ("", 0))[0]
    fits = field == "size" or (field in ("date", "study_day") and not lesion)
    return (field, options) if options and fits else None


def match_call(name: str) -> CallColumn | None:
    """Reads names such as "response", "2_mRECIST_BL" and "Reader 1 sum week 8 (mm)"."""
    found = {"reader": "", "criteria": "", "visit": ""}
    rest = ""
    for word in _joined_words(name[:_MAX_NAME_LENGTH].replace("%", " percent ")):
        part, value = _call_part(word)
        if not part:
            rest += word
        elif found[part]:
            return None
        else:
            found[part] = value
    for field, pattern in _SIGNS.items():
        if pattern.fullmatch(rest):
            return CallColumn(field, found["reader"], "", found["visit"])
    if _SUM.fullmatch(rest):
        return CallColumn("sum", **found)
    if _RESPONSE.fullmatch(rest):
        return CallColumn("response", **found)
    return CallColumn("", **found) if found["criteria"] and re.fullmatch(_LENGTH, rest) else None


def _joined_words(name: str) -> list[str]:
    words: list[str] = []
    for word in _WORD.findall(re.sub(r"(?i)(recist)[ _]?v?1[._]?1", r"\g<1>1.1", name).casefold()):
        follows = word.isdigit() or word == "up"
        if words and follows and _JOINED_TO_NEXT.fullmatch(words[-1]):
            words[-1] += word
        else:
            words.append(word)
    return words


def _call_part(word: str) -> tuple[str, str]:
    if criteria := parse_criteria(word):
        return "criteria", criteria
    if word in _VISIT_WORDS:
        return "visit", _VISIT_WORDS[word]
    if visit := _VISIT.fullmatch(word):
        stem = _VISIT_WORDS.get(visit[1], visit[1].replace("wk", "week").capitalize())
        return "visit", f"{stem} {visit[2]}"
    if reader := _READER.fullmatch(word):
        return "reader", f"Reader {reader[1]}"
    return ("reader", "Investigator") if word in ("investigator", "inv") else ("", "")


_IS_ALIVE = "(is|still)?(alive|living)(atlast(followup|contact))?"
_OUTCOME_WORDS = {
    "os": "death|dead|died|deceased|vitalstatus",
    "progression": "progress",
    "rfs": "recurr|relapse",
}
_LABEL = re.compile(
    "target|label|class|outcome|y|status|event|responder|(clinical)?benefit|best(overall)?response|bor"
    rf"|(pfs|ttp|os|rfs|dfs)(at)?\d*{_TIME}({_FLAG})?"
)


def flagged_outcome(name: str) -> str | None:
    """For a flag named by its event: os, rfs or progression. For one such as "censored", an empty text."""
    key = _key(name)
    if re.fullmatch(_IS_ALIVE, key):
        return "os"
    for outcome, words in _DURATIONS.items():
        if re.fullmatch(f"{words}{_FLAG}[a-z]*[012].*", key):
            return outcome
    for outcome, words in _OUTCOME_WORDS.items():
        if re.fullmatch(rf"(has|is)?({words})(ed|ion|ence|d)?({_FLAG})?", key) or (
            re.search(words, key) and event_value(name) and re.search("0.*1|1.*0", key)
        ):
            return outcome
    return "" if re.fullmatch(f"{_FLAG}([012].*)?", key) else None


def is_outcome(name: str) -> bool:
    """Whether it looks like something that a model would be asked to predict."""
    field = (match_field(name) or match_call(name) or ("",))[0].removesuffix("_event")
    is_field = field in (*_DURATIONS, "progression", "recurrence", "death", "response", "new_lesions")
    return is_field or bool(_LABEL.fullmatch(_key(name)))


def event_value(name: str) -> str:
    """The value that a flag's name shows to be the event, or "".

    A column called "censor" or "status" is coded either way in practice.
    """
    key, happened = _key(name), "death|dead|died|deceased|progress(?!ionfree)|recurr|relapse|event"
    if re.search("[012]", key):
        # The legend's first value comes either before or after its words, and the rest follow suit.
        number_first = key[-1].isalpha()
        pairs = re.findall(r"([012])([a-z]+)" if number_first else r"([a-z]+)([012])", key)
        legend = [pair if number_first else pair[::-1] for pair in pairs]
        values = {
            value for value, words in legend if re.search(happened, words) and not re.search("no|cens", words)
        }
        return values.pop() if len(values) == 1 else ""
    if "cnsr" in key or re.fullmatch(_IS_ALIVE, key):
        return "0"
    key = re.sub("progressionfreesurvival|timetoprogression|(recurrence|relapse)freesurvival", "", key)
    return "1" if re.search(happened, key) and not re.search("cens|free", key) else ""
