"""SAS XPT and Dataset-JSON."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import IO

from analysis import cdisc
from analysis.cdisc.dataset_json import dataset_json_bytes
from analysis.cdisc.datasets import Variable
from analysis.cdisc.xpt import xpt_bytes
from trialweb.exports.formats.format import Dataset, Format

_Encode = Callable[[cdisc.Dataset, Sequence[cdisc.Row], datetime], bytes]

# ADSL, ADRS and ADTTE have it from a trial, though not from files, which know of no adjudication.
PENDING = Variable("ADJPNDFL", "Adjudication Pending Flag")


def _write(encode: _Encode, dataset: Dataset, file: IO[bytes]) -> None:
    whole = cdisc.DATASETS[dataset.name.upper()]
    variables = {variable.name: variable for variable in (*whole.variables, PENDING)}
    chosen = whole._replace(variables=tuple(variables[name] for name in dataset.columns))
    file.write(encode(chosen, list(dataset.rows), dataset.created))


XPT = Format("xpt", "SAS XPT", "xpt", "application/x-sas-xport", partial(_write, xpt_bytes))
DATASET_JSON = Format(
    "dataset-json", "Dataset-JSON", "dataset.json", "application/json", partial(_write, dataset_json_bytes)
)
