"""Accuracy by visit and classifier."""

from typing import Any

from analysis.evaluation.confusion import Confusion
from trialweb.dashboard.figures.base import INK, Figure, as_text, axis, figure

COLOURS = ("var(--cr)", "var(--sd)", "var(--accent)", "var(--pr)", "var(--nn)", "var(--ne)")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")
# Of the distance between two visits.
GROUP_WIDTH = 0.6


def accuracy_figure(series: dict[str, dict[str, Confusion]], visits: list[str], *, simulated: bool) -> Figure:
    """`series` is by classifier, then by visit. A bar across each point marks its majority rate."""
    step, traces = GROUP_WIDTH / len(series), []
    rates: dict[str, list[float | None]] = {"x": [], "y": []}
    for at, (name, own) in enumerate(series.items()):
        places = [visits.index(visit) + (at - (len(series) - 1) / 2) * step for visit in own]
        traces.append(_points(name, own, places, at))
        for place, counts in zip(places, own.values(), strict=True):
            rates["x"] += [place - step / 2, place + step / 2, None]
            rates["y"] += [counts.majority_rate, counts.majority_rate, None]
    guide = {"mode": "lines", "line": {"color": INK, "width": 1.2, "dash": "dot"}, "hoverinfo": "skip"}
    rows = [
        (visit, name, counts.n, found.value, found.low, found.high, counts.majority_rate)
        for name, own in series.items()
        for visit, counts in own.items()
        if (found := counts.accuracy)
    ]
    ticks = {"tickvals": list(range(len(visits))), "ticktext": list(map(as_text, visits))}
    return figure(
        [*traces, rates | guide | {"name": "The commoner outcome for all"}],
        simulated=simulated,
        csv=(("Visit", "Classifier", "n", "Accuracy", "Lower limit", "Upper limit", "Majority rate"), rows),
        xaxis=axis("", range=[-0.5, len(visits) - 0.5], showgrid=False, **ticks),
        yaxis=axis("Accuracy, out of fold", range=[0, 1.03], tickformat=".0%"),
        legend={"orientation": "h", "x": 0.5, "xanchor": "center", "y": -0.1, "yanchor": "top"},
    )


def _points(name: str, own: dict[str, Confusion], places: list[float], at: int) -> dict[str, Any]:
    shares, colour = [found for each in own.values() if (found := each.accuracy)], COLOURS[at % len(COLOURS)]
    return {
        "name": as_text(name),
        "x": places,
        "y": [each.value for each in shares],
        "text": [f"{each.count} of {each.total}" for each in shares],
        "mode": "markers",
        "marker": {"color": colour, "size": 11, "symbol": SYMBOLS[at % len(SYMBOLS)]},
        "error_y": {
            "array": [each.high - each.value for each in shares],
            "arrayminus": [each.value - each.low for each in shares],
            "color": colour,
            "thickness": 1.5,
            "width": 4,
        },
        "hovertemplate": "%{y:.0%}, %{text}",
    }
