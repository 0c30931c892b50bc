"""Reading Python statements, and matching those of two versions of a block."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from copy import copy, deepcopy
from difflib import SequenceMatcher
from itertools import groupby

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
IMPORTS = (ast.Import, ast.ImportFrom)
_DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_LEAST_LIKENESS = 0.5

Pair = tuple[ast.stmt | None, ast.stmt | None]
"""A statement before and after. One that is new or gone has `None` on the other side."""


def paired(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[Pair]:
    """A definition is matched by its name, wherever it has moved."""
    matcher = SequenceMatcher(None, [*map(_key, old)], [*map(_key, new)], autojunk=False)
    pairs: list[Pair] = []
    for change, a, a_end, b, b_end in matcher.get_opcodes():
        before, after = old[a:a_end], new[b:b_end]
        pairs += zip(before, after, strict=True) if change == "equal" else _alike(before, after)
    added = {_key(after): after for before, after in pairs if not before and after}
    moved: dict[ast.stmt | None, ast.stmt] = {
        before: added[_key(before)]
        for before, after in pairs
        if isinstance(before, _DEFINITIONS) and not after and _key(before) in added
    }
    pairs = [(before, after) for before, after in pairs if before or after not in moved.values()]
    return [(before, moved.get(before, after)) for before, after in pairs]


def with_rewrites_joined(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Make one pair of the statements that go and those that come in their place.

    To take only the first half of a rewrite would switch a feature off, which can turn a verdict
    without being its cause.
    """

    def is_unmatched(pair: Pair) -> bool:
        return not all(pair) and not any(isinstance(each, IMPORTS) for each in pair)

    for unmatched, group in groupby(pairs, is_unmatched):
        run = list(group)
        old, new = ([each for each in side if each] for side in zip(*run, strict=True))
        yield from [(_Several(old), _Several(new))] if unmatched and old and new else run


class _Several(ast.stmt):
    """Statements in a row, which stand for one."""

    _fields = ("statements",)

    def __init__(self, statements: list[ast.stmt]) -> None:
        self.statements = statements
        self.lineno, self.end_lineno = first_line(statements[0]), statements[-1].end_lineno


def _key(statement: ast.stmt) -> str:
    if isinstance(statement, _DEFINITIONS):
        return f"{type(statement).__name__} {statement.name}"
    if isinstance(statement, ast.ImportFrom):
        return f"from {statement.level} {statement.module}"
    return ast.dump(statement)


def _alike(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[Pair]:
    """Pair the two statements that are most alike, and then those on either side of them."""
    words = [
        [ast.unparse(each).replace("(", " ").split() for each in block] for block in (old, new)
    ]
    likeness = {
        (a, b): SequenceMatcher(None, words[0][a], words[1][b]).ratio() + _bonus(before, after)
        for a, before in enumerate(old)
        for b, after in enumerate(new)
        if not any(isinstance(each, (*_DEFINITIONS, *IMPORTS)) for each in (before, after))
    }

    def between(a_range: range, b_range: range) -> Iterator[Pair]:
        places = ((a, b) for a in a_range for b in b_range if (a, b) in likeness)
        best = max(places, key=likeness.__getitem__, default=None)
        is_only_choice = len(a_range) == len(b_range) == 1
        if best and (is_only_choice or likeness[best] >= _LEAST_LIKENESS):
            a, b = best
            yield from between(range(a_range.start, a), range(b_range.start, b))
            yield old[a], new[b]
            yield from between(range(a + 1, a_range.stop), range(b + 1, b_range.stop))
        else:
            yield from ((old[a], None) for a in a_range)
            yield from ((None, new[b]) for b in b_range)

    return list(between(range(len(old)), range(len(new))))


def _bonus(old: ast.stmt, new: ast.stmt) -> float:
    """Statements with one header, or that assign to one name, are versions of each other."""
    if isinstance(old, ast.Assign) and isinstance(new, ast.Assign):
        return _LEAST_LIKENESS * (ast.dump(old.targets[0]) == ast.dump(new.targets[0]))
    return _LEAST_LIKENESS * (ast.dump(header_of(old)) == ast.dump(header_of(new)))


def blocks_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    handlers = [handler.body for handler in getattr(statement, "handlers", ())]
    body, *later = (getattr(statement, name, []) for name in ("body", "orelse", "finalbody"))
    return [block for block in (body, *handlers, *later) if block]


def header_of(statement: ast.stmt, *, annotated: bool = False) -> ast.stmt:
    """Return a statement without its blocks. A change in annotations alone does nothing."""
    header = copy(statement)
    vars(header).update(body=[], orelse=[], finalbody=[], handlers=[])
    if isinstance(header, FUNCTIONS) and not annotated:
        header.args, header.returns = deepcopy(header.args), None
        for argument in (node for node in ast.walk(header.args) if isinstance(node, ast.arg)):
            argument.annotation = None
    return header


def is_table(statement: ast.stmt) -> bool:
    """Whether it assigns a dict or a list that has one item on each line."""
    value = statement.value if isinstance(statement, ast.Assign) else None
    items = value.values if isinstance(value, ast.Dict) else getattr(value, "elts", [])
    return bool(items) and all(statement.lineno < each.lineno == each.end_lineno for each in items)


def first_line(statement: ast.stmt) -> int:
    """That of its first decorator, if it has one, as in a function's code object."""
    return min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])


def without_docstring(block: list[ast.stmt]) -> list[ast.stmt]:
    first = block[0] if block else None
    return block[isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant) :]


def functions_in(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ClassDef):
        methods = (name for each in statement.body for name in functions_in(each))
        return [f"{statement.name}.{name}" for name in methods]
    return [statement.name] if isinstance(statement, FUNCTIONS) else []


def names_bound(block: Iterable[ast.stmt]) -> frozenset[str]:
    """Return the names that statements define in their own scope."""
    names: set[str] = set()
    for each in block:
        if isinstance(each, _DEFINITIONS):
            names.add(each.name)
        elif isinstance(each, IMPORTS):
            names.update(alias.asname or alias.name.partition(".")[0] for alias in each.names)
        else:
            nodes = (node for node in ast.walk(header_of(each)) if isinstance(node, ast.Name))
            names.update(node.id for node in nodes if isinstance(node.ctx, ast.Store))
            names.update(*map(names_bound, blocks_of(each)))
    return frozenset(names)


def names_used(trees: Iterable[ast.AST]) -> frozenset[str]:
    """Return every name, attribute and imported module that appears in them."""
    nodes = (vars(node) for tree in trees for node in ast.walk(tree))
    words = (node.get(key) for node in nodes for key in ("id", "attr", "module", "name"))
    return frozenset(part for word in words if isinstance(word, str) for part in word.split("."))
