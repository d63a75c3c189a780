from collections.abc import Sequence
from html import escape
from typing import Any

from analysis.response import Category

Figure = dict[str, Any]

INK, MUTED, GRID = "var(--ink)", "var(--muted)", "var(--line)"
SIMULATED, STALE, PROVISIONAL = "simulated", "stale", "provisional"


def category_class(category: str) -> str:
    return "nn" if category == Category.NON_CR_NON_PD else category.lower()


def category_colour(category: str) -> str:
    return f"var(--{category_class(category)})"


def as_text(text: str) -> str:
    """Plotly reads some HTML in labels, so users' words are escaped."""
    return escape(text, quote=False)


def axis(title: str, **options: Any) -> dict[str, Any]:
    plain = {"gridcolor": GRID, "zeroline": False, "linecolor": GRID, "automargin": True}
    return {"title": {"text": title, "font": {"size": 12}, "standoff": 8}, **plain, **options}


def figure(
    traces: list[dict[str, Any]],
    *,
    simulated: bool,
    stale: bool = False,
    csv: tuple[Sequence[str], Sequence[Sequence[Any]]] | None = None,
    about: dict[str, str] | None = None,
    **layout: Any,
) -> Figure:
    """A simulated or stale figure says so on the page, in saved pictures and in its CSV.

    The CSV has a row for each point, with columns named after the axes. Traces with `hoverinfo: "skip"` are
    guides and are left out. `csv` gives (columns, rows) of plain text and numbers to save in its place, and
    `about` adds constant columns, such as {"Patient": code}. A trace's `meta` may hold:

    - `series`, its name in the CSV;
    - `columns`, names for its `x`, `y`, `z`, `text`, `hovertext` and `customdata`, or "" to leave one out;
    - `link`, an address ending in `/0/`. A click goes there, with the point's `customdata` for the 0.
    """
    defaults = {
        "font": {"family": "var(--font)", "size": 12, "color": MUTED},
        "margin": {"l": 56, "r": 16, "t": 22, "b": 44},
        "hovermode": "closest",
        "dragmode": False,
    }
    drawn: Figure = {"data": traces, "layout": defaults | {"annotations": []} | layout, "about": about}
    if csv:
        drawn["csv"] = {"columns": csv[0], "rows": csv[1]}
    return marked(drawn, *[SIMULATED] * simulated, *[STALE] * stale)


def marked(drawn: Figure, *marks: str) -> Figure:
    marks = tuple(dict.fromkeys([*drawn.get("marks", []), *marks]))
    if not marks:
        return drawn
    corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "xanchor": "right", "yanchor": "bottom"}
    font = {"size": 11, "color": "var(--caution)"}
    mark = {"name": "marks", "text": ", ".join(marks), "showarrow": False, "font": font, **corner}
    notes = [note for note in drawn["layout"].get("annotations", []) if note.get("name") != "marks"]
    return drawn | {"marks": marks, "layout": drawn["layout"] | {"annotations": [*notes, mark]}}
