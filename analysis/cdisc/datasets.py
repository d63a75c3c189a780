"""Each dataset's variables, in the order of its rows."""

from datetime import date
from typing import Literal, NamedTuple

from analysis.patients.records import DURATIONS
from analysis.tables.sdtm.subjects import ADSL_DATES, RECORDED_DURATIONS, imputation_flag

Kind = Literal["text", "integer", "number", "date"]
Row = tuple[str | int | float | date | None, ...]
"""Missing is None."""


class Variable(NamedTuple):
    name: str
    label: str
    kind: Kind = "text"
    """SDTM's dates may be partial, so are text."""


class Dataset(NamedTuple):
    name: str
    label: str
    variables: tuple[Variable, ...]


_STUDY = Variable("STUDYID", "Study Identifier")
_SUBJECT = Variable("USUBJID", "Unique Subject Identifier")
_SDTM = (_STUDY, Variable("DOMAIN", "Domain Abbreviation"), _SUBJECT)
_SUBJID = Variable("SUBJID", "Subject Identifier for the Study")
_DEMOGRAPHICS = (
    Variable("DTHFL", "Subject Death Flag"),
    Variable("SITEID", "Study Site Identifier"),
    Variable("AGE", "Age", "number"),
    Variable("AGEU", "Age Units"),
    Variable("SEX", "Sex"),
    Variable("RACE", "Race"),
    Variable("ETHNIC", "Ethnicity"),
    Variable("ARM", "Description of Planned Arm"),
    Variable("COUNTRY", "Country"),
)
_DATE_LABELS = {
    "treatment_start": ("Date of First Exposure to Treatment", "Date of First Exposure Imput. Flag"),
    "randomisation": ("Date of Randomization", "Date of Randomization Imput. Flag"),
    "death": ("Date of Death", "Date of Death Imputation Flag"),
    "last_alive": ("Date Last Known Alive", "Date Last Known Alive Imput. Flag"),
    "new_therapy": ("Date of New Anticancer Therapy", "Date of New Therapy Imput. Flag"),
    "recurrence": ("Date of Recurrence", "Date of Recurrence Imput. Flag"),
    "withdrawal": ("Date of Withdrawal", "Date of Withdrawal Imput. Flag"),
}
_PARAMETER = (
    _STUDY,
    _SUBJECT,
    Variable("ASEQ", "Analysis Sequence Number", "integer"),
    Variable("PARAMCD", "Parameter Code"),
    Variable("PARAM", "Parameter"),
    Variable("PARCAT1", "Parameter Category 1"),
    Variable("PARCAT2", "Parameter Category 2"),
    Variable("PARCAT3", "Parameter Category 3"),
    Variable("ACPTFL", "Accepted Record Flag"),
)
_DATE = (
    Variable("ADT", "Analysis Date", "date"),
    Variable("ADTF", "Analysis Date Imputation Flag"),
    Variable("ADY", "Analysis Relative Day", "integer"),
)
_VISIT = (Variable("AVISIT", "Analysis Visit"), Variable("AVISITN", "Analysis Visit (N)", "integer"), *_DATE)
_VALUE = Variable("AVAL", "Analysis Value", "number")
_USABLE = Variable("ANL01FL", "Analysis Flag 01")
_SOURCE = (
    Variable("SRCDOM", "Source Data"),
    Variable("SRCVAR", "Source Variable"),
    Variable("SRCSEQ", "Source Sequence Number", "integer"),
)


def _findings(domain: str, label: str, dated: str, *own: Variable) -> Dataset:
    variables = (
        *_SDTM,
        Variable(f"{domain}SEQ", "Sequence Number", "integer"),
        *own,
        Variable(f"{domain}LOBXFL", "Last Observation Before Exposure Flag"),
        Variable(f"{domain}EVAL", "Evaluator"),
        Variable(f"{domain}EVALID", "Evaluator Identifier"),
        Variable(f"{domain}ACPTFL", "Accepted Record Flag"),
        Variable("VISITNUM", "Visit Number", "integer"),
        Variable("VISIT", "Visit Name"),
        Variable(f"{domain}DTC", f"Date/Time of {dated}"),
        Variable(f"{domain}DY", f"Study Day of {dated}", "integer"),
    )
    return Dataset(domain, label, variables)


def _milestones() -> list[Variable]:
    variables = []
    for key, name in ADSL_DATES.items():
        label, flag_label = _DATE_LABELS[key]
        variables += [Variable(name, label, "date"), Variable(imputation_flag(name), flag_label)]
    for key in DURATIONS:
        days, censor = RECORDED_DURATIONS[key]
        variables += [
            Variable(days, f"Recorded {key.upper()} (days)", "number"),
            Variable(censor, f"Recorded {key.upper()} Censor", "integer"),
        ]
    return variables


_ALL = (
    Dataset(
        "DM",
        "Demographics",
        (
            *_SDTM,
            _SUBJID,
            Variable("RFSTDTC", "Subject Reference Start Date/Time"),
            Variable("RFXSTDTC", "Date/Time of First Study Treatment"),
            Variable("DTHDTC", "Date/Time of Death"),
            *_DEMOGRAPHICS,
        ),
    ),
    _findings(
        "TU",
        "Tumor/Lesion Identification",
        "Tumor/Lesion Identification",
        Variable("TULNKID", "Link ID"),
        Variable("TUTESTCD", "Tumor/Lesion ID Short Name"),
        Variable("TUTEST", "Tumor/Lesion ID Test Name"),
        Variable("TUCAT", "Category"),
        Variable("TUORRES", "Tumor/Lesion ID Result"),
        Variable("TUSTRESC", "Tumor/Lesion ID Result Std. Format"),
        Variable("TULOC", "Location of the Tumor/Lesion"),
    ),
    _findings(
        "TR",
        "Tumor/Lesion Results",
        "Tumor/Lesion Measurement",
        Variable("TRGRPID", "Group ID"),
        Variable("TRLNKID", "Link ID"),
        Variable("TRLNKGRP", "Link Group ID"),
        Variable("TRTESTCD", "Tumor/Lesion Assessment Short Name"),
        Variable("TRTEST", "Tumor/Lesion Assessment Test Name"),
        Variable("TRCAT", "Category"),
        Variable("TRORRES", "Result or Finding in Original Units"),
        Variable("TRORRESU", "Original Units"),
        Variable("TRSTRESC", "Character Result/Finding in Std Format"),
        Variable("TRSTRESN", "Numeric Result/Finding in Standard Units", "number"),
        Variable("TRSTRESU", "Standard Units"),
        Variable("TRSTAT", "Completion Status"),
    ),
    _findings(
        "RS",
        "Disease Response and Clin Classification",
        "Assessment",
        Variable("RSLNKGRP", "Link Group ID"),
        Variable("RSTESTCD", "Assessment Short Name"),
        Variable("RSTEST", "Assessment Name"),
        Variable("RSCAT", "Category for Assessment"),
        Variable("RSORRES", "Result or Finding in Original Units"),
        Variable("RSSTRESC", "Character Result/Finding in Std Format"),
    ),
    Dataset(
        "ADSL",
        "Subject-Level Analysis Dataset",
        (
            _STUDY,
            _SUBJECT,
            _SUBJID,
            *_DEMOGRAPHICS,
            Variable("TRT01P", "Planned Treatment for Period 01"),
            *_milestones(),
        ),
    ),
    Dataset(
        "ADTR",
        "Tumor Results Analysis Dataset",
        (
            *_PARAMETER,
            Variable("TRLNKID", "Link ID"),
            *_VISIT,
            _VALUE,
            Variable("BASE", "Baseline Value", "number"),
            Variable("CHG", "Change from Baseline", "number"),
            Variable("PCHG", "Percent Change from Baseline", "number"),
            Variable("NADIR", "Nadir", "number"),
            Variable("CHGNAD", "Change from Nadir", "number"),
            Variable("PCHGNAD", "Percent Change from Nadir", "number"),
            Variable("ABLFL", "Baseline Record Flag"),
            _USABLE,
            *_SOURCE,
        ),
    ),
    Dataset(
        "ADRS",
        "Tumor Response Analysis Dataset",
        (
            *_PARAMETER,
            *_VISIT,
            _VALUE,
            Variable("AVALC", "Analysis Value (C)"),
            _USABLE,
            Variable("ANL02FL", "Analysis Flag 02"),
            *_SOURCE,
        ),
    ),
    Dataset(
        "ADTTE",
        "Time-to-Event Analysis Dataset",
        (
            *_PARAMETER,
            Variable("STARTDT", "Time-to-Event Origin Date for Subject", "date"),
            Variable("STARTDTF", "Origin Date Imputation Flag"),
            *_DATE,
            _VALUE,
            Variable("CNSR", "Censor", "integer"),
            Variable("EVNTDESC", "Event or Censoring Description"),
            Variable("CNSDTDSC", "Censor Date Description"),
            *_SOURCE,
        ),
    ),
)
DATASETS = {dataset.name: dataset for dataset in _ALL}
