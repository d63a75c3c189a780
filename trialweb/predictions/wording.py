"""Figures that verdicts, tables and reports must write alike."""

from analysis.evaluation.roc import AucDifference


def p_in_words(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.{3 if value < 0.1 else 2}f}"


def gain_in_words(gain: AucDifference) -> str:
    return f"{gain.difference:+z.2f}, 95% CI {gain.low:+.2f} to {gain.high:+.2f}".replace("-", "−")
