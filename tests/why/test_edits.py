"""The edits between two files, and the search for the fewest that matter."""

import ast
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantrepro.why.difference import Build, Difference
from quantrepro.why.edits import applied, edits_between
from quantrepro.why.minimizing import fewest, very_fewest

OLD = b'''"""A module."""
from math import floor

TABLE = {
    "a": 1,
    "b": 2,
}


class Scale:
    def of(self, x):
        """Old words."""
        if x < 0:
            y = -x
        elif x == 0:
            y = 1
        else:
            y = x
        return floor(y)

    def unused(self):
        return 1
'''
NEW = b'''"""A module, reworded."""
from math import ceil, floor

LEAST = 2
TABLE = {
    "a": 1,
    "b": 3,
    "c": 4,
}


def at_least(x):
    return max(ceil(x), LEAST)


class Scale:
    def unused(self):
        return 2

    def of(self, x: float) -> int:
        """New words."""
        if (x <
            0):
            y = -x
        elif x == 0:
            # Zero would divide.
            y = at_least(x)
        else:
            y = x
            print(y)
        return floor(y)
'''


def behaviour(text):
    exec(text, names := {})
    scale = names["Scale"]()
    return names["TABLE"], [scale.of(x) for x in (-1.5, 0, 2.5)], scale.unused()


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize(("old", "new"), [(OLD, NEW), (NEW, OLD)])
def test_all_the_edits_give_the_new_behaviour_with_the_old_line_ends(old, new, ending):
    old = old.replace(b"\n", ending)
    text = applied(old, edits_between("m.py", old, new))
    assert behaviour(text) == behaviour(new.decode())
    assert text.count("\n") == text.count(ending.decode())


@given(st.sets(st.integers(0, 7)))
def test_any_choice_of_edits_is_python(chosen):
    edits = edits_between("m.py", OLD, NEW)
    assert len(edits) == 8
    assert ast.parse(applied(OLD, [edits[place] for place in sorted(chosen)]))


def test_layout_comments_docstrings_and_annotations_are_no_edits():
    old = dedent("""
        def f(a, b=1):
            "One."
            return g(a,b)""")
    new = dedent("""
        def f(a: int, b: int = 1) -> int:
            '''Two.'''
            # Why.
            return g(
                a, b,
            )
    """)
    assert edits_between("m.py", old.encode(), new.encode()) == []


def test_an_edit_brings_what_it_needs_and_code_that_never_ran_is_no_suspect():
    ran = [("m.py", 1), ("m.py", 11)], [("m.py", 1), ("m.py", 20), ("m.py", 12)]
    difference = Difference(Build({"m.py": OLD}, ran[0]), Build({"m.py": NEW}, ran[1]))
    assert {edit.scope.name for edit in difference.suspects[0]} == {"<module>", "Scale.of"}
    [call] = [edit for edit in difference.suspects[0] if "at_least" in edit.uses]
    patch = difference.patch(difference.with_needs([call]))
    assert behaviour(patch.texts["m.py"]) == ({"a": 1, "b": 2}, [1, 2, 2], 1)
    assert (patch.files, patch.functions) == (["onnxruntime/m.py"], ["at_least", "Scale.of"])


@given(st.integers(1, 60), st.sets(st.integers(0, 59), max_size=5))
def test_only_what_is_needed_is_kept(count, needed):
    needed = {item for item in needed if item < count}
    assert fewest(range(count), needed.issubset) == sorted(needed)


def test_two_that_only_need_each_other_are_left_out():
    def works(some):
        return 1 in some and (0 in some) == (2 in some)

    assert (fewest([0, 1, 2], works), very_fewest([0, 1, 2], works)) == ([0, 1, 2], [1])
