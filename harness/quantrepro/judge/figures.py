"""The names of the figures that a trial measures, as results store them, and their thresholds."""

RELATIVE_ERROR = "relative error"
WITHOUT_OFFSET = "relative error without the offset"
AT_PADDING = "relative error at padded positions"
OF_THE_SPECTRUM = "relative error of the spectrum"
LABELS_THAT_AGREE, TOP_CLASSES_THAT_AGREE = "labels that agree", "top classes that agree"
DIFFERENCE = "difference from baseline"
QUANTIZED_SHARE = "share of weights quantized"
SIZE_RATIO = "size ratio"
TIME_RATIO = "time ratio"
LOW_TIME_RATIO, HIGH_TIME_RATIO = "time ratio, lower quartile", "time ratio, upper quartile"

NOT_SMALLER = 0.9
"""The size ratio from which a file counts as not having shrunk."""
SLOWER = 1.1
"""The time ratio above which a model counts as slower than its float model."""


RUINED = 0.5
"""A relative error far above a deep model's at 8 bits, and below that of unrelated outputs."""
