"""SDTM and ADaM. Their variables are fixed, so a simulated trial says so in its STUDYID."""

from functools import lru_cache

from django.utils.text import slugify

from analysis import cdisc
from trialweb.exports.blocks import Packed, Plain
from trialweb.exports.columns import Column, Type
from trialweb.exports.formats.cdisc import PENDING
from trialweb.exports.table import PatientTable, Row
from trialweb.reads.digests import Dossier
from trialweb.trials.models import Trial

_DESCRIPTIONS = {
    "DM": "SDTM DM: one row per patient.",
    "TU": "SDTM TU: one row per lesion and reader.",
    "TR": "SDTM TR: one row per recorded size, state or sum, by visit and reader.",
    "RS": "SDTM RS: the overall calls that readers recorded. Derived calls are in adrs.",
    "ADSL": "ADaM ADSL: one row per patient, with their dates and recorded endpoints.",
    "ADTR": "ADaM ADTR: target diameters and derived sums, of every read. ACPTFL marks the accepted one.",
    "ADRS": "ADaM ADRS: derived calls and best responses, of every read. ACPTFL marks the accepted one.",
    "ADTTE": "ADaM ADTTE: times to event, of every read. ACPTFL marks the accepted one. CNSR 0 is an event.",
}
# A patient's datasets cite each other's rows, so are made together, and asked for one after another.
_patient_rows = lru_cache(maxsize=1)(cdisc.patient_rows)


@lru_cache(maxsize=64)
def _identifier(name: str, number: int, *, simulated: bool) -> str:
    return f"{'SIMULATED-' * simulated}{slugify(name).upper() or f'TRIAL-{number}'}"


def _study(trial: Trial) -> cdisc.Study:
    return cdisc.Study(_identifier(trial.name, trial.pk, simulated=trial.simulated), tuple(trial.criteria))


class _CdiscTable(PatientTable):
    def __init__(self, dataset: cdisc.Dataset) -> None:
        self._dataset = dataset
        self._own = (PENDING,) if dataset.name in ("ADSL", "ADRS", "ADTTE") else ()
        super().__init__(
            dataset.name.lower(),
            _DESCRIPTIONS[dataset.name],
            {
                each.name: Column(Type(each.kind), f"{each.label}.", label=each.label)
                for each in (*dataset.variables, *self._own)
            },
            self._named_rows,
            formats=("json", "csv", "xpt", "dataset-json"),
            label=dataset.label,
            marks_simulated=False,
        )

    def _rows(self, dossier: Dossier) -> list[cdisc.Row]:
        reviews = tuple(case.review for case in dossier.cases)
        rows = _patient_rows(_study(dossier.case.trial), reviews)[self._dataset.name]
        is_pending = dossier.case.read and dossier.case.read.in_adjudication
        return [(*row, "Y" if is_pending else None) for row in rows] if self._own else rows

    def _named_rows(self, dossier: Dossier) -> list[Row]:
        return [dict(zip(self.columns, row, strict=True)) for row in self._rows(dossier)]

    def _derive(self, dossier: Dossier) -> Packed:
        """The cells already have their columns' types, and checking each would double the time."""
        rows = self._rows(dossier)
        return Plain(len(rows), list(map(list, zip(*rows, strict=True)))).packed()


TABLES = tuple(map(_CdiscTable, cdisc.DATASETS.values()))
