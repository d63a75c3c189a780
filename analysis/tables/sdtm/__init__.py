"""CDISC SDTM's DM, TU, TR and RS, and ADaM's ADSL. See docs/reference/cdisc.md."""

from collections.abc import Callable, Collection, Iterable, Mapping

from analysis.patients.records import PatientRecord
from analysis.tables.facts import Facts
from analysis.tables.mapping import SheetMapping
from analysis.tables.sdtm.collected import Study
from analysis.tables.sdtm.dataset import Dataset, Faults
from analysis.tables.sdtm.layouts import SDTM_LAYOUTS, SDTM_OPTIONS, sdtm_layout
from analysis.tables.sdtm.lesions import collect_lesions
from analysis.tables.sdtm.reads import add_reads
from analysis.tables.sdtm.responses import collect_responses
from analysis.tables.sdtm.results import collect_results
from analysis.tables.sdtm.subjects import add_subjects, collect_adsl, collect_dm
from analysis.tables.sheets import Sheet

__all__ = ["SDTM_LAYOUTS", "SDTM_OPTIONS", "read_sdtm", "sdtm_layout"]

# In reading order: DM says who failed screening, and ADSL's values replace DM's.
_COLLECTORS = {
    "sdtm-dm": collect_dm,
    "adam-adsl": collect_adsl,
    "sdtm-tu": collect_lesions,
    "sdtm-tr": collect_results,
    "sdtm-rs": collect_responses,
}


def read_sdtm(
    sheets: Iterable[tuple[Sheet, SheetMapping, Collection[int]]],
    facts: Facts,
    stored: Callable[[], Mapping[str, PatientRecord]] = dict,
) -> None:
    """Add to `facts` what these sheets say, leaving out the row numbers given with each.

    `stored()` gives the records already held for `facts.patients`, so that TR can join a TU that was
    imported earlier. It is called once, after every patient of these sheets has been put in `facts`.
    """
    study, faults = Study(), Faults()
    order = list(_COLLECTORS)
    for sheet, mapping, excluded in sorted(sheets, key=lambda each: order.index(each[1].layout)):
        dataset = Dataset(sheet, mapping, excluded, faults)
        if dataset.has_required_variables():
            _COLLECTORS[mapping.layout](dataset, study)
    add_subjects(study, facts, faults)
    records = stored()
    for code, subject in study.subjects.items():
        if study.has_subject_table and not subject.is_listed and code not in records:
            faults.note("This subject is in neither DM nor ADSL, so has no treatment start.", subject.source)
        add_reads(subject, records.get(code), facts.patients[code], faults)
    facts.problems.extend(faults.problems())
