"""Schemas in a form that no provider refuses."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oven_app.features.mcp.catalog import alias_of, prefix_of
from oven_app.features.mcp.schemas import NotPortable, UnusableSchema, portable

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PLAIN_KEYS = {"type", "description", "enum", "properties", "required", "items", "minimum"}


def of(**properties):
    return {"type": "object", "properties": properties}


def assert_plain(schema):
    assert schema.keys() <= PLAIN_KEYS and isinstance(schema["type"], str)
    assert set(schema.get("required", ())) <= schema.get("properties", {}).keys()
    assert all(isinstance(choice, str) for choice in schema.get("enum", ()))
    assert ("items" in schema) == (schema["type"] == "array")
    for child in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        assert_plain(child)


@pytest.mark.parametrize(
    ("written", "adapted"),
    [
        ({"$ref": "#/$defs/n", "description": "Age"}, NUMBER | {"description": "Age"}),
        ({"anyOf": [TEXT, {"type": "null"}], "default": None}, TEXT),
        ({"type": ["integer", "null"], "minimum": 1}, NUMBER | {"minimum": 1}),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, TEXT | {"enum": ["a", "b"]}),
        ({"enum": [1, 2]}, NUMBER | {"description": "one of: [1,2]"}),
        ({"anyOf": [TEXT, NUMBER]}, TEXT | {"description": "may also be: integer"}),
        ({"allOf": [of(a=TEXT), of(b=NUMBER)]}, of(a=TEXT, b=NUMBER)),
        (
            {"oneOf": [of(k={"const": k}, **{k: TEXT}) | {"required": ["k", k]} for k in "ab"]},
            of(k=TEXT | {"enum": ["a", "b"]}, a=TEXT, b=TEXT) | {"required": ["k"]},
        ),
        (
            {"$ref": "#/$defs/chain"},
            of(next={"type": "object", "description": "Nests the enclosing form"}),
        ),
    ],
)
def test_references_and_unions_keep_their_meaning(written, adapted):
    definitions = {"n": NUMBER, "chain": of(next={"$ref": "#/$defs/chain"})}
    assert portable(of(x=written) | {"$defs": definitions}) == of(x=adapted)


def test_references_that_multiply_are_not_expanded():
    levels = {
        f"d{n}": of(**{k: {"$ref": f"#/$defs/d{n + 1}"} for k in "abcdefgh"}) for n in range(7)
    }
    with pytest.raises(NotPortable):
        portable({"$ref": "#/$defs/d0", "$defs": levels | {"d7": TEXT}})


def _composites(inner):
    lists = st.lists(inner, max_size=3)
    keywords = {
        "type": st.sampled_from(["object", "array", ["string", "null"], "nonsense", 3]),
        "properties": st.dictionaries(st.sampled_from("ab"), inner),
        "required": st.sampled_from([["a", "z"], True, [{}]]),
        "items": inner,
    }
    return st.fixed_dictionaries({}, optional=keywords | dict.fromkeys(["anyOf", "allOf"], lists))


_LEAVES = [TEXT, NUMBER, True, {"$ref": "#"}, {"$ref": "#/no"}, {"enum": ["a", 1, None, []]}]


@settings(max_examples=100)
@given(st.recursive(st.sampled_from(_LEAVES), _composites, max_leaves=6))
def test_any_schema_becomes_plain_or_is_refused(schema):
    with suppress(UnusableSchema, NotPortable):
        assert_plain(portable(of(x=schema)))


def test_aliases_differ_wherever_the_names_do():
    servers = ["a", "a_", "a__b", "a_b", "a.b", "", "s" * 30, "s" * 31]
    pairs = [(server, tool) for server in servers for tool in ("b", "_b", "b__c", "c", "t" * 70)]
    aliases = {alias_of(*pair): pair[0] for pair in pairs}
    assert len(aliases) == len(pairs) and max(map(len, aliases)) == 64
    for alias, owner in aliases.items():
        assert [server for server in servers if alias.startswith(prefix_of(server))] == [owner]
