"""What a training gives. These are stored as JSON, so their fields are a stored format."""

from pydantic import BaseModel, ConfigDict

from analysis.prediction.study import Row


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Estimate(Result):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Contribution(Result):
    column: str
    # The patient's own value; None where it was missing.
    value: float | None
    # The score minus what it would be with this column at its typical value. Above 0 is towards positive.
    effect: float


class Repeat(Result):
    """What the models that scored a patient say of the same patient, measured on another scanner."""

    values: Row
    score: float
    positive: bool


class Prediction(Result):
    score: float
    cutoff: float
    positive: bool
    # False where the patient took no part in any fitting, and was scored by the final model.
    out_of_fold: bool
    why: str
    # The largest few, largest first.
    contributions: list[Contribution]
    # By scanner.
    repeats: dict[str, Repeat] = {}


class CalibrationBin(Result):
    predicted: float
    observed: Estimate
    n: int


class Calibration(Result):
    brier: float
    # The Brier score of giving every patient the outcome's overall rate.
    brier_of_rate: float
    intercept: Estimate | None
    slope: Estimate | None
    bins: list[CalibrationBin]


class Performance(Result):
    """Of patients whom the model had not seen. A figure that is undefined is None."""

    n: int
    positives: int
    auc: Estimate
    binormal_auc: Estimate | None
    sensitivity_at_80: Estimate | None
    sensitivity_at_90: Estimate | None
    # (tp, fp, fn, tn), of one call per patient.
    confusion: tuple[int, int, int, int]
    majority_rate: float
    accuracy: Estimate
    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None
    kappa: Estimate | None
    # None where scores are not probabilities.
    calibration: Calibration | None


class Permutation(Result):
    p_value: float
    # The statistic on the true labels, worked out just as it was on each shuffle.
    observed: float
    shuffled: list[float]


class SiteResult(Result):
    site: str
    n: int
    positives: int
    auc: Estimate | None
    # Why there is no AUC.
    problem: str = ""


class FeatureSummary(Result):
    """Descriptive, on all labelled patients. No model is chosen by it."""

    column: str
    family: str
    # Above 0.5 where higher values go with the positive outcome.
    auc: float
    p_value: float
    # Benjamini-Hochberg, over all the columns.
    q_value: float
    median_positive: float
    median_negative: float
    missing: int
    # The share of folds whose model used it.
    chosen: float
    in_final_model: bool


class Correlations(Result):
    """Spearman's, with like columns side by side."""

    columns: list[str]
    values: list[list[float]]


class Trace(Result):
    """A line plot of how the final model was fitted, such as a swarm's convergence."""

    title: str
    note: str
    x_title: str
    y_title: str
    x: list[float]
    lines: dict[str, list[float]]
    log_x: bool = False
    chosen_x: float | None = None


class Evaluation(Result):
    # Its AUC is the mean over folds, except under leave-one-out.
    performance: Performance
    fold_aucs: list[float]
    # The covariates alone, on the same folds, and the model's AUC minus theirs or 0.5, if that is higher.
    control: Performance | None = None
    gain_over_control: Estimate | None = None
    # Harrell's, of everyone with a survival time.
    concordance: Estimate | None = None
    timed: int = 0
    permutation: Permutation | None = None
    sites: list[SiteResult] = []
    # Flattered, because features were chosen on every patient. Only ever shown as a diagnostic.
    select_first_auc: float | None = None
    features: list[FeatureSummary] = []
    correlations: Correlations | None = None
    traces: list[Trace] = []
    # Columns that could not be used, each with the reason.
    dropped: dict[str, str] = {}
    # Plain sentences that a reader of the figures must see.
    cautions: list[str] = []
