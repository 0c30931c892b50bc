"""What can keep a trial from being judged, though nothing in it has failed.

In a gate, an obstacle that only the candidate meets is a finding, whose name is a digest of these
strings. So they are names, like those in `flaws.py`, and never change.
"""

from enum import Enum


class Obstacle(str, Enum):
    # What a release lacks
    NO_NAME = "this release has no {}"
    NO_ARGUMENT = "this release's {} has no {}"
    NO_OPERATOR = "this release lacks the operator {}"
    NO_OPSET = "this release lacks opset {}"
    NO_OPSET_OF_DOMAIN = "this release lacks opset {} of {}"
    NO_OPSET_IN_ONNX = "this release's onnx lacks opset {}"
    NO_IR_VERSION = "this release lacks IR version {}"
    REFUSAL = "this release says: {}"
    # What a runtime lacks
    FALLBACK = "{} runs none of the quantized work itself, and leaves {} to the CPU"
    # The limits of a trial
    TIME = "it passed its limit of {:g} s"
    MEMORY = "it passed its limit of {:g} GiB of resident memory"
    OUTPUT = "it wrote more than {} GiB of output"

    def named(self, *particulars: object) -> str:
        return self.value.format(*particulars)
