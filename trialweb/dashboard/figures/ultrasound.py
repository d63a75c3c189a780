"""The course of one ultrasound parameter over a patient's visits."""

from itertools import cycle
from typing import Any, NamedTuple

from analysis.ultrasound.parameters import UNITS
from trialweb.dashboard.figures.base import Figure, as_text, axis, figure

# By unit. An axis fitted to the values alone would make noise look as steep as a response.
SMALLEST_SPANS = {"dB": 8, "dB/MHz": 1, "dB/cm/MHz": 0.5, "mm": 0.2, "µm": 20}
SCANNER_STYLES = [("var(--accent)", "circle"), ("var(--wrong)", "diamond"), ("var(--pr)", "square")]


class Visit(NamedTuple):
    name: str
    values: dict[str, float | None]


def course_figure(
    parameter: str, by_scanner: dict[str, list[Visit]], order: list[str], *, simulated: bool, patient: str
) -> Figure:
    """A line for each scanner. `order` names the patient's timepoints."""
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": as_text(scanner),
            "x": [as_text(visit.name) for visit in visits],
            "y": [visit.values[parameter] for visit in visits],
            "line": {"color": colour, "width": 2},
            "marker": {"color": colour, "symbol": symbol, "size": 7},
            "hovertemplate": f"%{{x}}: %{{y:.3g}} {UNITS[parameter]}",
            "meta": {"series": scanner, "columns": {"x": "Timepoint"}},
        }
        for (scanner, visits), (colour, symbol) in zip(by_scanner.items(), cycle(SCANNER_STYLES))
    ]
    shown = {visit.name for visits in by_scanner.values() for visit in visits}
    names = [as_text(name) for name in order if name in shown]
    return figure(
        traces,
        simulated=simulated,
        about={"Patient": patient},
        xaxis=axis("", type="category", categoryorder="array", categoryarray=names, showgrid=False),
        yaxis=axis(f"{parameter} ({UNITS[parameter]})", range=_range(parameter, traces)),
        showlegend=len(traces) > 1,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        margin={"l": 56, "r": 16, "t": 22, "b": 24},
    )


def _range(parameter: str, traces: list[dict[str, Any]]) -> list[float]:
    values = [value for trace in traces for value in trace["y"] if value is not None] or [0]
    low, high = min(values), max(values)
    span = max(1.25 * (high - low), SMALLEST_SPANS[UNITS[parameter]])
    return [(low + high - span) / 2, (low + high + span) / 2]
