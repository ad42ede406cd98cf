"""The schema behind `--schema report`."""

from typing import Any

_TEXT = {"type": "string"}


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _list(items: Any, description: str) -> dict[str, Any]:
    return {"type": "array", "items": items, "description": description}


REPORT = _object(
    summary=_TEXT,
    changes=_list(_object(path=_TEXT, description=_TEXT), "Each file that was changed"),
    checks=_list(
        _object(name=_TEXT, status={"enum": ["passed", "failed", "not_run"]}, details=_TEXT),
        "Tests, linters and builds. 'passed' only if you saw it pass after the last change",
    ),
    unresolved=_list(_TEXT, "What is unfinished or uncertain"),
    handoffs=_list(
        _object(subagent=_TEXT, task=_TEXT, result=_TEXT), "Each job that a subagent was given"
    ),
)
