import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oven import loose_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.sampled_from("aT'\"\\\n{],é")),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a'"), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": "one\n\ttwo"}', {"a": "one\n\ttwo"}),
        ('{"a": False, "b": "False, ]", "c": None}', {"a": False, "b": "False, ]", "c": None}),
        ("{'a': 'it\\'s', 'b': [1, 2,],}", {"a": "it's", "b": [1, 2]}),
    ],
)
def test_the_usual_slips_are_read(text, value):
    assert loose_json.loads(text) == value


@pytest.mark.parametrize("text", [r'{"a": "\bx\d"}', r"{'a': '\bx'}", "[1 2]", "[NaN]", '{"a": b}'])
def test_what_may_mean_two_things_is_refused(text):
    with pytest.raises(ValueError):
        loose_json.loads(text)


@settings(max_examples=60)
@given(VALUES, st.sampled_from([json.dumps, repr]))
def test_a_whole_value_is_read_exactly_and_a_cut_one_never(value, write):
    text = write([value])
    assert repr(loose_json.loads(text)) == repr([value])
    assert loose_json.end_of_value(f"{text}]", 0) == len(text)
    for end in range(1, len(text)):
        assert loose_json.end_of_value(text[:end], 0) is None
        with pytest.raises(ValueError):
            loose_json.loads(text[:end])
