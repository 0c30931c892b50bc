"""Where the repository and the tests' own files are."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SAMPLES = REPOSITORY / "tests/samples"
STORED = REPOSITORY / "tests/stored"
"""Files that released commits wrote."""
