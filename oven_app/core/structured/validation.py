"""JSON Schema validation. Slow to import, and it blocks."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from oven.wording import clip
from oven_app.errors import ConfigError

MAX_PROBLEMS = 10
MAX_PROBLEM_CHARS = 400


def checker_for(schema: Any, name: str) -> Callable[[Any], list[str]]:
    """A function from a value to its problems. `name` begins the message of a `ConfigError`."""
    if not isinstance(schema, dict | bool):
        raise ConfigError(f'{name} must be a JSON object, such as {{"type": "object"}}.')
    dialect = schema.get("$schema") if isinstance(schema, dict) else None
    kind: Any = Draft202012Validator
    if isinstance(dialect, str):
        kind = validator_for(schema, default=kind)
    # A registry of one's own retrieves nothing, whereas the default one would fetch any URL.
    registry: Registry[Any] = Registry()
    try:
        kind.check_schema(schema)
        resource = specification_with(dialect or "", DRAFT202012).create_resource(schema)
        _follow_references(resource, registry.resolver_with_root(resource))
        validator = kind(schema, registry=registry, format_checker=kind.FORMAT_CHECKER)
        validator.is_valid(None)
    except SchemaError as error:
        problem = clip(error.message, MAX_PROBLEM_CHARS)
        raise ConfigError(f"{name} is no JSON Schema. At {error.json_path}: {problem}.") from None
    except Unresolvable as error:
        raise ConfigError(
            f"{name} refers to {error.ref!r}, which is not in it. oven fetches no other schema: "
            "copy that part into `$defs`."
        ) from None
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply, or refers only to itself.") from None

    def problems_with(value: Any) -> list[str]:
        errors = (best_match([each]) for each in islice(validator.iter_errors(value), MAX_PROBLEMS))
        return [clip(f"At {each.json_path}: {each.message}", MAX_PROBLEM_CHARS) for each in errors]

    return problems_with


def _follow_references(resource: Resource[Any], resolver: Any) -> None:
    """Validation would meet a broken one only at the end of the run, when the money is spent."""
    resolver = resolver.in_subresource(resource)
    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and keyword in resource.contents:
            resolver.lookup(resource.contents[keyword])
    for part in resource.subresources():
        _follow_references(part, resolver)
