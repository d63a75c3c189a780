"""Training and fine-tuning the liver cascade. See docs/methods/cascade.md."""

from analysis.training.liver.batches import Extras
from analysis.training.liver.scans import LabelledScan
from analysis.training.liver.sources import read_decathlon
from analysis.training.liver.training import TrainedCascade, train_cascade

__all__ = ["Extras", "LabelledScan", "TrainedCascade", "read_decathlon", "train_cascade"]
