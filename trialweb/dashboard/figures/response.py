"""Waterfall, spider and swimmer plots."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, repeat
from typing import Any, NamedTuple

from analysis.patients.trajectories import Trajectory
from trialweb.dashboard.figures.base import (
    INK,
    PROVISIONAL,
    Figure,
    as_text,
    axis,
    category_colour,
    figure,
    marked,
)
from trialweb.reads.efficacy import NO_ARM, Efficacy

# None is a response category's.
ARM_COLOURS = tuple(
    f"var(--{name})" for name in ("accent", "caution", "ink", "right", "good", "danger", "organ", "muted")
)
MARGIN = {"l": 56, "r": 48, "t": 34, "b": 44}
HIGHEST_PERCENT = 100
MOST_NAMED_BARS = 60
MOST_LINES = 200
# By endpoint: what its event is called, and its symbol.
EVENTS = {
    "pfs": ("PFS event", "triangle-right-open"),
    "ttp": ("Progression", "triangle-right-open"),
    "rfs": ("RFS event", "square-open"),
    "os": ("Death", "x-thin-open"),
}
DISPUTED = "*In adjudication"
# These two are drawn over a patient's own bar or line, which keeps its colour.
HATCHED = {
    "name": DISPUTED,
    "marker": {
        "color": "transparent",
        "line": {"color": INK, "width": 1},
        "pattern": {"shape": "/", "fgcolor": INK, "size": 6, "solidity": 0.2},
    },
}
RINGED = {"mode": "markers", "marker": {"symbol": "circle-open", "size": 11, "color": INK}}

# A patient's id, and the patient.
Entry = tuple[int, Trajectory]


class Mark(NamedTuple):
    day: float
    name: str
    symbol: str
    colour: str


@dataclass(frozen=True)
class Plots:
    efficacy: Efficacy
    confirmed: bool
    by_arm: bool
    # The address of the patient whose id is 0.
    link: str

    @cached_property
    def ranked(self) -> list[Entry]:
        """Those with a best change, worst first."""
        entries = [entry for entry in self.efficacy.patients.items() if entry[1].best_change is not None]
        return sorted(entries, key=lambda entry: -(entry[1].best_change or 0))

    def waterfall(self) -> Figure | None:
        if not self.ranked:
            return None
        places = {key: place for place, (key, _) in enumerate(self.ranked, start=1)}
        few = len(places) <= MOST_NAMED_BARS

        def points(entries: Sequence[Entry], hover: str) -> dict[str, Any]:
            return {
                "x": [places[key] for key, _ in entries],
                "y": [each.best_change for _, each in entries],
                **self._linked(entries, hover),
            }

        # Plotly would otherwise widen the bars of a sparse group over their neighbours.
        bars = {"type": "bar", "width": 0.85 if len(places) <= MOST_LINES else 1}
        traces = [
            {**bars, "name": name, "marker": {"color": colour}, **points(own, "%{y:+.1f}%")}
            for name, colour, own in self._coloured(self.ranked)
        ]
        if new := [entry for entry in self.ranked if entry[1].new_lesion]:
            tips = [min(each.best_change or 0, HIGHEST_PERCENT) for _, each in new]
            outline = {"color": "var(--surface)", "width": 1}
            marker = {"symbol": "diamond", "size": 9 if few else 5, "color": INK, "line": outline}
            look = {"name": "New lesion", "mode": "markers", "marker": marker, "y": tips}
            traces.append(points(new, "new lesion") | look)
        if disputed := _disputed(self.ranked):
            traces.append(bars | HATCHED | points(disputed, "%{y:+.1f}%"))
        codes = {"tickvals": [*places.values()], "ticktext": [_label(each) for _, each in self.ranked]}
        ticks = codes | {"tickfont": {"size": 10}} if few else {"showticklabels": False}
        columns = ("Best change from baseline (%)", "At visit", "New lesion")
        rows = [(each, each.best_change, each.best_change_visit, each.new_lesion) for _, each in self.ranked]
        return self._figure(
            traces,
            columns,
            rows,
            barmode="overlay",
            xaxis=axis(
                f"Patients (n = {len(places):,})", showgrid=False, range=[0.3, len(places) + 0.7], **ticks
            ),
            **self._change_axis("Best change from baseline", self.ranked[0][1].best_change or 0),
        )

    @cached_property
    def summed(self) -> list[Entry]:
        entries = self.efficacy.patients.items()
        return [entry for entry in entries if _has_sum(entry[1])]

    @cached_property
    def by_day(self) -> bool:
        return 2 * sum(bool(each.days) for _, each in self.summed) > len(self.summed)

    @cached_property
    def placed(self) -> list[Entry]:
        return [entry for entry in self.summed if entry[1].days or not self.by_day]

    @cached_property
    def lines(self) -> list[Entry]:
        """All of `placed`, or where lines would hide each other, an even sample from worst to best."""
        if len(self.placed) <= MOST_LINES:
            return self.placed
        ordered = sorted(self.placed, key=lambda entry: entry[1].best_change or 0)
        return [ordered[round(at * (len(ordered) - 1) / (MOST_LINES - 1))] for at in range(MOST_LINES)]

    def spider(self) -> Figure | None:
        if not self.lines:
            return None
        rows = [(each, *point) for _, each in self.lines for point in self._sums(each)]
        across = self._days_title if self.by_day else "Follow-up visit, in order"
        sample = f" (a sample of {len(self.lines)} of {len(self.placed):,} patients)"
        title = across + sample * (len(self.lines) < len(self.placed))
        traces = [self._spider_trace(*group) for group in self._coloured(self.lines)]
        if disputed := _disputed(self.lines):
            traces.append(self._spider_trace(DISPUTED, INK, disputed) | RINGED)
        return self._figure(
            traces,
            ("Visit", across, "Change from baseline (%)", "Call"),
            rows,
            xaxis=axis(title, showgrid=False, **({} if self.by_day else {"dtick": 1})),
            **self._change_axis("Change from baseline", max(row[3] for row in rows)),
        )

    @cached_property
    def lanes(self) -> list[Entry]:
        """Those who can be placed in time, longest followed first."""
        lengths = {key: self._length(each) for key, each in self.efficacy.patients.items()}
        entries = [entry for entry in self.efficacy.patients.items() if lengths[entry[0]] > 1]
        return sorted(entries, key=lambda entry: -lengths[entry[0]])

    def swimmer(self, lanes: Sequence[Entry]) -> Figure | None:
        if not lanes:
            return None
        places = {key: place for place, (key, _) in enumerate(lanes)}
        groups = self._coloured(lanes) if self.by_arm else [("Follow-up", "var(--edge)", list(lanes))]
        bars = {"type": "bar", "orientation": "h", "width": 0.6, "opacity": 0.35 if self.by_arm else 0.6}

        def spans(entries: Sequence[Entry]) -> dict[str, Any]:
            return {
                "x": [self._length(each) for _, each in entries],
                "y": [places[key] for key, _ in entries],
                **self._linked(entries, "%{x} days"),
            }

        traces = [
            {**bars, "name": name, "marker": {"color": colour}, **spans(own)} for name, colour, own in groups
        ]
        if disputed := _disputed(lanes):
            traces.append(bars | HATCHED | spans(disputed))
        marks = [(entry, mark) for entry in lanes for mark in self._marks(entry[1])]
        kinds = defaultdict(list)
        for entry, mark in marks:
            kinds[mark[1:]].append((entry, mark.day))
        order = {name: place for place, name in enumerate(self.efficacy.criteria.responses)}
        for name, symbol, colour in sorted(kinds, key=lambda kind: (order.get(kind[0], len(order)), kind)):
            entries, days = zip(*kinds[name, symbol, colour], strict=True)
            marker = {"symbol": symbol, "color": colour, "size": 8 if name in order else 11}
            traces.append(
                {"name": name, "mode": "markers", "marker": marker, "x": days, "cliponaxis": False}
                | {"y": [places[key] for key, _ in entries], **self._linked(entries, "day %{x}")}
            )
        codes = {"tickvals": [*places.values()], "ticktext": [_label(each) for _, each in lanes]}
        rows = [(each, mark.name, mark.day) for (_, each), mark in marks]
        rows += [(each, "End of follow-up", self._length(each)) for _, each in lanes]
        return self._figure(
            traces,
            ("Event", self._days_title),
            sorted(rows, key=lambda row: (row[0].code, row[2])),
            barmode="overlay",
            xaxis=axis(self._days_title, rangemode="nonnegative"),
            yaxis=axis("", range=[len(lanes) - 0.3, -0.7], showgrid=False, tickfont={"size": 10}, **codes),
        )

    def _length(self, patient: Trajectory) -> float:
        return max([0, *patient.days[-1:], *(time.days for time in patient.times.values())])

    def _marks(self, patient: Trajectory) -> list[Mark]:
        categories = self.efficacy.criteria.responses
        marks = [
            Mark(day, call, "circle", category_colour(categories[call]))
            for day, call in zip(patient.days, patient.calls, strict=False)
            if day > 0
        ]
        for name in self.efficacy.endpoints:
            if (time := patient.times.get(name)) and time.event:
                marks.append(Mark(time.days, *EVENTS[name], INK))
        if patient.new_therapy_day:
            marks.append(Mark(patient.new_therapy_day, "New therapy", "diamond-open", INK))
        return marks

    def _sums(self, patient: Trajectory) -> list[tuple[str, int, float, str]]:
        across = patient.days if self.by_day else range(1, len(patient.visits) + 1)
        visits = zip(patient.visits, across, patient.changes, patient.calls, strict=True)
        return [
            (visit, at, change, call) for visit, at, change, call in visits if change is not None and at > 0
        ]

    def _spider_trace(self, name: str, colour: str, entries: list[Entry]) -> dict[str, Any]:
        """One trace holds many patients, with a gap after each."""
        points = [
            (entry, point)
            for entry in entries
            for point in [(0, 0), *(each[1:3] for each in self._sums(entry[1])), (None, None)]
        ]
        few = len(self.lines) <= MOST_NAMED_BARS
        return {
            "name": name,
            "x": [point[0] for _, point in points],
            "y": [point[1] for _, point in points],
            "mode": "lines+markers",
            "opacity": 0.9 if few else 0.6,
            "line": {"color": colour, "width": 1.5 if few else 1},
            "marker": {"size": 5 if few else 3},
            **self._linked([entry for entry, _ in points], "%{y:+.1f}% at %{x}"),
        }

    @property
    def _days_title(self) -> str:
        return f"Days from {self.efficacy.source.trial.protocol.origin.replace('-', ' ')}"

    def _coloured(self, entries: Sequence[Entry]) -> list[tuple[str, str, list[Entry]]]:
        groups: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in entries:
            groups[entry[1].arm if self.by_arm else entry[1].response(self.confirmed)].append(entry)
        colours = {call: category_colour(each) for call, each in self.efficacy.criteria.responses.items()}
        return [
            (f"{as_text(name or NO_ARM)} ({len(groups[name]):,})", colour, groups[name])
            for name, colour in (arm_colours(self.efficacy) if self.by_arm else colours).items()
            if name in groups
        ]

    def _linked(self, entries: Sequence[Entry], hover: str) -> dict[str, Any]:
        return {
            "customdata": [key for key, _ in entries],
            "hovertext": [_label(each) for _, each in entries],
            "hovertemplate": f"%{{hovertext}}: {hover}",
            "meta": {"link": self.link},
        }

    def _change_axis(self, title: str, highest: float) -> dict[str, Any]:
        needs = self.efficacy.criteria.thresholds(self.efficacy.source.trial.protocol)
        top = min(max(highest, needs.growth_percent + 10), HIGHEST_PERCENT) + 6
        limits = (needs.growth_percent, -needs.shrinkage_percent)
        return {
            "yaxis": axis(title, range=[-106, top], ticksuffix="%"),
            "shapes": [_level(0, "solid"), *(_level(each, "dash") for each in limits)],
            "annotations": list(map(_level_label, limits)),
        }

    def _figure(
        self, traces: list[dict[str, Any]], columns: Sequence[str], rows: Sequence[Any], **layout: Any
    ) -> Figure:
        """Each row starts with its patient."""
        best = "Confirmed best response" if self.confirmed else "Best response"
        table = [(each.code, each.arm, each.response(self.confirmed), *rest) for each, *rest in rows]
        if self.efficacy.in_adjudication:
            columns = (*columns, "In adjudication")
            table = [(*cells, row[0].in_adjudication) for cells, row in zip(table, rows, strict=True)]
        drawn = figure(
            traces,
            simulated=self.efficacy.source.trial.simulated,
            csv=(("Patient", "Arm", best, *columns), table),
            about={"Criteria": self.efficacy.criteria.label},
            showlegend=True,
            legend=legend(self.efficacy),
            margin=MARGIN,
            **layout,
        )
        return marked(drawn, PROVISIONAL) if self.efficacy.in_adjudication else drawn


def legend(efficacy: Efficacy) -> dict[str, Any]:
    """Above the plot, and above its marks."""
    height = 1.06 if efficacy.source.trial.simulated or efficacy.in_adjudication else 1
    return {"orientation": "h", "x": 0, "y": height, "yanchor": "bottom", "traceorder": "normal"}


def arm_colours(efficacy: Efficacy) -> dict[str | None, str]:
    return dict(zip((arm.name for arm in efficacy.arms if arm.name is not None), cycle(ARM_COLOURS)))


def _disputed(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry[1].in_adjudication]


def _label(patient: Trajectory) -> str:
    return as_text(patient.code) + "*" * patient.in_adjudication


def _has_sum(patient: Trajectory) -> bool:
    """After the start, where that is known."""
    return any(
        change is not None and day > 0
        for change, day in zip(patient.changes, patient.days or repeat(1), strict=False)
    )


def _level(percent: int, dash: str) -> dict[str, Any]:
    place = {"xref": "paper", "x0": 0, "x1": 1, "y0": percent, "y1": percent}
    return {"type": "line", **place, "line": {"color": INK, "width": 0.7, "dash": dash}}


def _level_label(percent: int) -> dict[str, Any]:
    place = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "y": percent, "showarrow": False}
    return {"text": f"{percent:+}%".replace("-", "−"), "font": {"size": 11, "color": INK}, **place}
