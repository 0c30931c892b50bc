"""The frontier of quality, size and time among the tries, and its plot."""

import html
import math
from collections.abc import Callable, Iterator, Sequence
from operator import le

from quantrepro.core.text import one_line
from quantrepro.judge.figures import COSINE, KL, RELATIVE_ERROR
from quantrepro.reports.quality_words import SHORT_NAMES, figure_text, leading_figures
from quantrepro.search.attempts import Attempt
from quantrepro.tune.tuning import Tuning

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 440, 80, 630, 60, 360
_INK, _GREY, _MET, _MISSED = "#1f2328", "#8c959f", "#0969da", "#bc4c00"
_LEGEND = "Filled: meets the targets. Dashed: a target. Grey: the frontier. Label: try and time."

Scale = Callable[[float], float]


def frontier(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Return those that no other one equals or beats in everything."""
    costs = {each: (each.strain, each.size, each.time) for each in attempts}

    def beats(one: Attempt, other: Attempt) -> bool:
        return costs[one] != costs[other] and all(map(le, costs[one], costs[other]))

    return [each for each in attempts if not any(beats(other, each) for other in attempts)]


def quality_figure(found: Tuning) -> str:
    """Return the figure that a target bounds and every try has, or else the leading one."""
    assert found.search
    qualities = [each.quality for each in found.search.attempts if each.quality]
    bounded = [name for target in found.targets if target.is_of_quality for name in target.figures]
    names = [*bounded, *leading_figures(qualities[0]), *qualities[0].figures]
    return next(n for n in names if n in SHORT_NAMES and all(n in q.figures for q in qualities))


def plot(found: Tuning) -> bytes:
    """Return an SVG of quality against size, with each try's time beside it."""
    assert found.search
    attempts, name = found.search.attempts, quality_figure(found)
    points = {each: (each.size, each.figures[name]) for each in attempts if each.quality}
    size_bounds = [target.bound for target in found.targets if target.name == "size"]
    bounds = [target.bound for target in found.targets if name in target.figures]
    sizes, values = ([point[n] for point in points.values()] for n in (0, 1))
    across, size_ticks = _axis([*sizes, *size_bounds], _LEFT, _RIGHT, _same)
    up, ticks = _axis([*values, *bounds], _BOTTOM, _TOP, _spreading(name))
    parts = [_text(_LEFT, 28, f"{found.request.model.path.name}: what each try gave", size=16)]
    parts += _frame(name, [(across(t), t) for t in size_ticks], [(up(t), t) for t in ticks])
    parts += (_line(across(b), _TOP, across(b), _BOTTOM, _INK, "5 4") for b in size_bounds)
    parts += (_line(_LEFT, up(b), _RIGHT, up(b), _INK, "5 4") for b in bounds)
    best = sorted(frontier(list(points)), key=lambda each: each.size)
    path = " ".join(f"{across(points[e][0]):.1f},{up(points[e][1]):.1f}" for e in best)
    parts.append(f'<polyline points="{path}" fill="none" stroke="{_GREY}"/>')
    labelled: list[tuple[float, float]] = []
    for each, (size, value) in points.items():
        x, y, colour = across(size), up(value), _MET if each.passes else _MISSED
        radius, fill = 8 if each is found.winner else 5, colour if each.passes else "white"
        title = f"<title>{html.escape(each.change.in_brief or each.change.text)}</title>"
        style = f'r="{radius}" fill="{fill}" stroke="{colour}" stroke-width="2"'
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" {style}>{title}</circle>')
        label = f"{attempts.index(each) + 1}: {each.time:.2f}×{', saved' * (each is found.winner)}"
        while any(abs(x - left) < 90 and abs(y - top) < 13 for left, top in labelled):
            y += 13
        labelled.append((x, y))
        parts.append(_text(x + 12, y + 4, label))
    parts.append(_text(_LEFT, _HEIGHT - 16, _LEGEND))
    head = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" fill="{_INK}"'
    ground = f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', ground, *parts, "</svg>"]
    return "\n".join(lines).encode(errors="replace")


def _same(value: float) -> float:
    return value


def _spreading(name: str) -> Scale:
    """Errors lie orders of magnitude apart. The better is always the higher."""
    if name.startswith(COSINE):
        return lambda value: -math.log(max(1 - value, 1e-7))
    return (lambda value: -math.log(max(value, 1e-7))) if name in (KL, RELATIVE_ERROR) else _same


def _axis(
    values: Sequence[float], start: int, end: int, spread: Scale
) -> tuple[Scale, list[float]]:
    """Return what places a value, and those values that lie far enough apart to be marked."""
    low, high = min(map(spread, values)), max(map(spread, values))
    margin = (high - low) / 10 or 0.01

    def place(value: float) -> float:
        return start + (end - start) * (spread(value) - low + margin) / (high - low + 2 * margin)

    ticks: list[float] = []
    for value in reversed(values):  # the targets come last, and so are marked for sure
        ticks += [value] * all(abs(place(value) - place(tick)) > 40 for tick in ticks)
    return place, ticks


def _frame(
    name: str, across: Sequence[tuple[float, float]], up: Sequence[tuple[float, float]]
) -> Iterator[str]:
    yield _line(_LEFT, _BOTTOM, _RIGHT, _BOTTOM, _GREY) + _line(_LEFT, _TOP, _LEFT, _BOTTOM, _GREY)
    yield from (_text(x, _BOTTOM + 18, f"{size:.3f}", "middle") for x, size in across)
    yield from (_text(_LEFT - 8, y + 4, figure_text(name, value), "end") for y, value in up)
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 40, "size, over the float model's", "middle")
    yield _text(12, _TOP - 10, SHORT_NAMES[name])


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, dashes: str = "none") -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line {ends} stroke="{colour}" stroke-dasharray="{dashes}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}"'
    return f"<text {place}>{html.escape(one_line(text))}</text>"
