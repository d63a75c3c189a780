"""Kaplan-Meier curves by arm."""

from trialweb.dashboard.figures.base import PROVISIONAL, Figure, as_text, marked
from trialweb.dashboard.figures.comparison import SURVIVING, survival_figure
from trialweb.dashboard.figures.response import ARM_COLOURS, arm_colours, legend
from trialweb.predictions.comparison import Survival as Curves
from trialweb.reads.efficacy import Efficacy, Survival, steps

COLUMNS = ("Arm", "Days", "Survival", "Lower 95% limit", "Upper 95% limit", "At risk", "Censored")


def arms_figure(efficacy: Efficacy, survival: Survival) -> Figure:
    """With more arms than colours, one curve stands for them all."""
    apart, colours = survival.arms[:-1], arm_colours(efficacy)
    shown = apart if apart and len(colours) <= len(ARM_COLOURS) else survival.arms[-1:]
    trial = efficacy.source.trial
    drawn = survival_figure(
        Curves(survival.title, {as_text(each.arm.title): each.curve for each in shown}, survival.p_value),
        simulated=trial.simulated,
        colours={as_text(each.arm.title): colours.get(each.arm.name, ARM_COLOURS[0]) for each in shown},
        since="the start" if survival.recorded else trial.protocol.origin.replace("-", " "),
        share=SURVIVING[survival.endpoint],
    )
    drawn["layout"]["legend"] = legend(efficacy)
    rows = [(each.arm.title, *step) for each in shown for step in steps(each.curve)]
    drawn["csv"] = {"columns": COLUMNS, "rows": rows}
    return marked(drawn, PROVISIONAL) if efficacy.in_adjudication else drawn
