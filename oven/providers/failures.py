"""What a server's complaint means, and what to do about it."""

import re
import time
from collections.abc import Mapping
from email import utils
from typing import Any

from oven import jsontext
from oven.errors import Fault, ProviderError
from oven.providers.endpoint import Endpoint

MANY_RETRIES = 8  # about two minutes, to outlast an overload
FEW_RETRIES = 2
MAX_DETAIL = 600  # characters of the server's own words

_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size|context_window_exceeded|request_too_large"
    r"|(prompt|input) (is )?too long|maximum (context|prompt) length|input token count"
    r"|reduce the length of the messages|exceeded model token limit|exceeded max context length"
    r"|exceeds? (the )?(available )?context (size|window|limit)|greater than the context length"
    r"|prompt exceeds max length"
)
_QUOTA = (
    r"insufficient[_ ](quota|balance|credits)|credit_balance_exhausted|credit balance is too low"
    r"|billing_(hard_limit_reached|error)|(usage|spend)_limit_(reached|exceeded)"
    r"|exceeded_current_quota_error"
)
_GLM_QUOTA_CODES = {"1113", *map(str, range(1308, 1312)), *map(str, range(1313, 1322))}
_TEMPLATE = r"jinja|chat[ _]template|raise_exception|roles must alternate|system message must be"
# What an error inside a 200 stream would have had as its status.
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


class Failure(ProviderError):
    """One attempt failed. `summary` continues a sentence that starts with the model's name."""

    def __init__(
        self,
        summary: str,
        advice: str = "Try again, or change the model.",
        fault: Fault = Fault.TRANSIENT,
        *,
        detail: str = "",
        retries: int = FEW_RETRIES,
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(summary, fault, retry_after=retry_after, status=status)
        self.advice = advice
        self.detail = detail  # from outside, so it may hold anything, even the key
        self.retries = retries if fault is Fault.TRANSIENT else 0

    def cause(self, endpoint: Endpoint) -> str:
        """Safe to show: one short line without secrets or control characters."""
        detail = self.detail
        for value in (endpoint.key, *endpoint.headers.values()):
            for secret in value.split():
                if len(secret) >= 8:  # shorter ones are dummies, and would match ordinary words
                    detail = detail.replace(secret, "[hidden]")
        detail = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", detail).strip()[:MAX_DETAIL].rstrip(".")
        return f"{endpoint.name} {self}{': ' if detail else ''}{detail}."

    def report(self, endpoint: Endpoint) -> ProviderError:
        return ProviderError(
            f"{self.cause(endpoint)} {self.advice}",
            self.fault,
            retry_after=self.retry_after,
            status=self.status,
        )


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    """For any answer other than the one asked for, whatever its status."""
    text = body.decode(errors="replace")
    if 300 <= status < 400:
        return Failure(
            "redirects elsewhere",
            "The key is not sent on. If you trust that address, make it the base URL.",
            Fault.REJECTED,
            detail=headers.get("location", ""),
            status=status,
        )
    try:
        document = jsontext.loads(text)
    except ValueError:
        title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
        document = f'a web page, "{title[1]}"' if title else text
    if status < 300 and not (isinstance(document, dict) and document.get("error")):
        advice = "Check the base URL and the API format."
        return Failure("sent an unexpected answer", advice, detail=_words(document))
    failure = from_error(document, status if status >= 300 else None)
    failure.retry_after = _retry_after(headers)
    if headers.get("x-should-retry") == "false":
        failure.retries = 0
    elif headers.get("x-should-retry") == "true" and failure.fault is Fault.REJECTED:
        failure.retries = FEW_RETRIES
    return failure


def from_error(document: Any, status: int | None = None) -> Failure:
    """`status` is None for an error that arrived under 200."""
    if isinstance(document, list) and document:  # Gemini
        document = document[0]
    error = (document.get("error") or document) if isinstance(document, dict) else document
    fields = error if isinstance(error, dict) else {}
    code, kind = str(fields.get("code")), str(fields.get("type"))
    if status is None:
        stated = int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else None
        status = stated or _STATUS_OF_KIND.get(code) or _STATUS_OF_KIND.get(kind)
    detail = _words(error)
    evidence = f"{code} {kind} {fields.get('details')} {detail}".lower()

    def failure(summary: str, advice: str, fault: Fault, retries: int = MANY_RETRIES) -> Failure:
        summary += f" (HTTP {status})" if status else ""
        return Failure(summary, advice, fault, detail=detail, status=status, retries=retries)

    later = "Try again later, or change the model."
    if status == 402 or code in _GLM_QUOTA_CODES or re.search(_QUOTA, evidence):
        return failure("is out of quota", "Add credit, wait, or change the model.", Fault.QUOTA)
    if status == 429:  # before overflow: limits on tokens per minute use the same words
        return failure("is rate limited", later, Fault.TRANSIENT)
    if status == 413 or re.search(_OVERFLOW, evidence):
        return overflow(detail, status)
    if status in (401, 403) or re.search(r"api key not valid|(incorrect|valid) api key", evidence):
        return failure("denied access", "Check the API key and what it may use.", Fault.AUTH)
    if re.search(_TEMPLATE, evidence):
        advice = "Start the server with a chat template that supports tools."
        return failure("failed in its chat template", advice, Fault.REJECTED)
    if "image input is not supported" in evidence:  # llama.cpp says so with a 500
        return failure("cannot read images", "Use a model that can.", Fault.REJECTED)
    if code == "tool_use_failed":
        return failure("wrote a malformed call", later, Fault.TRANSIENT, FEW_RETRIES)
    if status in (404, 405):
        return failure("was not found", "Check the model's id and the base URL.", Fault.REJECTED)
    if status is None or status in (408, 409) or status >= 500:
        return failure("had a server error", later, Fault.TRANSIENT)
    return failure(
        "refused the request", "Check its settings, or change the model.", Fault.REJECTED
    )


def overflow(detail: str = "", status: int | None = None) -> Failure:
    advice = "Compact the conversation, or use a model with a larger window."
    summary = "has no room left in its context window"
    return Failure(summary, advice, Fault.OVERFLOW, detail=detail, status=status)


def _words(error: Any) -> str:
    match error:
        case str():
            return error
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:  # OpenRouter
            return f"{message}: {upstream}"
        case {"message": str(message), "param": str(param)} if param not in message:
            return f"{message} ({param})"
        case {"message": str(message)} | {"detail": str(message)}:
            return message
    return jsontext.dumps(error).decode()


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * unit
    try:
        date = utils.parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, date.timestamp() - time.time())
    except ValueError:
        return None
