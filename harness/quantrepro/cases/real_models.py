"""Which shipped cases real models meet, as `benchmark/reach.py` measured it."""

import tomllib
from functools import cache

import msgspec

from quantrepro.cases.module import SHIPPED, CaseModule

REAL_MODELS_FILE = SHIPPED / "real_models.toml"


class Meeting(msgspec.Struct, frozen=True):
    case: str
    recipe: str
    by_default: bool
    """Whether the recipe is a quantizer with no option at all."""
    models: tuple[str, ...]


class RealModels(msgspec.Struct, frozen=True):
    release: str
    models: tuple[str, ...]
    """All that were tried."""
    met: tuple[Meeting, ...]


@cache
def real_models() -> RealModels:
    return msgspec.convert(tomllib.loads(REAL_MODELS_FILE.read_text(encoding="utf-8")), RealModels)


def meetings_of(module: CaseModule | None) -> list[Meeting]:
    name = module.name if module and module.shipped else None
    return [each for each in real_models().met if each.case == name]
