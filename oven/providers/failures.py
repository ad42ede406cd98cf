"""What a server's complaint means, and what to do about it."""

import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from oven import jsontext
from oven.errors import Fault, ProviderError
from oven.lazy import lazy
from oven.providers.endpoint import Endpoint

if TYPE_CHECKING:
    from email import utils

    from oven.providers import complaints
else:
    complaints, utils = lazy("oven.providers.complaints"), lazy("email.utils")

MANY_RETRIES = 8  # about two minutes, to outlast an overload
FEW_RETRIES = 2
SHORT_WAIT = 120.0  # seconds
MAX_DETAIL = 600  # characters of the server's own words
MAX_EVIDENCE = 8_000  # characters of them that are searched
WORKSPACE_HEADER = "anthropic-workspace-id"
FLAGGED = "flagged the input"

_LATER = "Try again later, or change the model."
_GLM_QUOTA_CODES = {"1113", *map(str, range(1308, 1312)), *map(str, range(1313, 1322))}
_TEMPLATE = r"jinja|chat[ _]template|raise_exception|roles must alternate|system message must be"
# What an error inside a 200 stream would have had as its status.
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "data_residency_mismatch": 400,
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
        self.code = ""  # the server's own
        self.tokens_per_minute: int | None = None  # the account's limit, where the server gives it

    def hide(self, *header_values: str) -> None:
        for secret in " ".join(header_values).split():
            if len(secret) >= 8:  # shorter ones are dummies, and would match ordinary words
                self.detail = self.detail.replace(secret, "[hidden]")

    def cause(self, endpoint: Endpoint) -> str:
        """Safe to show: one short line without secrets or control characters."""
        self.hide(endpoint.key, *endpoint.headers.values())
        detail = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", self.detail)
        detail = detail.strip()[:MAX_DETAIL].rstrip(".")
        return f"{endpoint.name} {self}{': ' if detail else ''}{detail}."

    def as_meant_by(self, endpoint: Endpoint) -> "Failure":
        errors = endpoint.quirks.errors
        if meaning := errors.get(self.code):  # which says it all
            return Failure(*meaning, status=self.status)
        if meaning := errors.get(str(self.status)):
            return Failure(*meaning, detail=self.detail, status=self.status)
        return self

    def report(self, endpoint: Endpoint) -> ProviderError:
        hints = endpoint.quirks.hints
        hint = hints.get(self.code) or hints.get(str(self.status), "")
        return ProviderError(
            f"{self.cause(endpoint)} {self.advice} {hint}".rstrip(),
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
    failure = from_error(document, status if status >= 300 else None, _retry_after(headers))
    if re.fullmatch(r"[0-9]{1,12}", limit := headers.get("x-ratelimit-limit-tokens-minute", "")):
        failure.tokens_per_minute = int(limit)  # Mistral's words do not give it
    if headers.get("x-should-retry") == "false":
        failure.retries = 0
    elif headers.get("x-should-retry") == "true" and failure.fault is Fault.REJECTED:
        failure.retries = FEW_RETRIES
    return failure


def from_error(document: Any, status: int | None = None, wait: float | None = None) -> Failure:
    """`status` is None for an error that arrived under 200. `wait` is from the headers."""
    if isinstance(document, list) and document:  # Gemini
        document = document[0]
    error = (document.get("error") or document) if isinstance(document, dict) else document
    fields = error if isinstance(error, dict) else {}
    code, kind = str(fields.get("code")), str(fields.get("type") or fields.get("status"))
    if status is None:
        stated = int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else None
        status = stated or _STATUS_OF_KIND.get(code) or _STATUS_OF_KIND.get(kind)
        status = status or (400 if "image" in code else None)
    detail = _words(error)
    evidence = f"{code} {kind} {fields.get('details')} {detail}".lower()[:MAX_EVIDENCE]
    # Only the headers count here: Google's body names seconds even when the day's quota is gone.
    passes_soon = wait is not None and wait <= SHORT_WAIT
    is_spent = status == 429 and complaints.is_long_limit(evidence) and not passes_soon
    if (
        is_spent
        or status == 402
        or code in _GLM_QUOTA_CODES
        or complaints.is_out_of_money(evidence)
    ):
        summary, advice = "is out of quota", "Add credit, wait, or change the model."
        failure = Failure(summary, advice, Fault.QUOTA)
    elif status in (400, 403) and complaints.is_moderation(f"{evidence} {fields.get('metadata')}"):
        failure = Failure(FLAGGED, "Rephrase, or change the model.", Fault.REJECTED)
    else:
        failure = _classify(status, code, evidence)
    if status and failure.fault is not Fault.OVERFLOW:
        failure.args = (f"{failure} (HTTP {status})",)
    failure.detail, failure.status, failure.code = detail, status, code
    failure.tokens_per_minute = complaints.tokens_per_minute(evidence)
    failure.retry_after = complaints.wait_asked(evidence) if wait is None else wait
    return failure


def _classify(status: int | None, code: str, evidence: str) -> Failure:
    if re.search(r"per min|\btpm\b", evidence) and complaints.excess(evidence):
        return over_the_rate()
    if status == 429:  # before overflow: limits on tokens per minute use the same words
        return Failure("is rate limited", _LATER, retries=MANY_RETRIES)
    if status == 413 or (status != 401 and complaints.is_overflow(evidence)):
        return overflow()
    if WORKSPACE_HEADER in evidence:
        advice = "Set ANTHROPIC_WORKSPACE_ID to its id from the Console, or follow /setup."
        return Failure("needs to know the key's workspace", advice, Fault.AUTH)
    if status in (401, 403) or re.search(
        r"api key (not valid|expired)|(incorrect|valid) api key", evidence
    ):
        return Failure("denied access", "Check the key or login, and what it may use.", Fault.AUTH)
    if re.search(_TEMPLATE, evidence):
        advice = "Start the server with a chat template that supports tools."
        return Failure("failed in its chat template", advice, Fault.REJECTED)
    if "image input is not supported" in evidence:  # llama.cpp says so with a 500
        return Failure("cannot read images", "Use a model that can.", Fault.REJECTED)
    if "image" in code:
        return Failure("refused an image", "Send another.", Fault.REJECTED)
    if code in ("tool_use_failed", "output_parse_failed"):
        return Failure("wrote a malformed call", _LATER)
    if status in (404, 405):
        return Failure("was not found", "Check the model's id and the base URL.", Fault.REJECTED)
    if status is None or status in (408, 409, 424, 498, 499) or status >= 500:
        return Failure("had a server error", _LATER, retries=MANY_RETRIES)
    advice = "Check its settings, or change the model."
    return Failure("refused the request", advice, Fault.REJECTED)


def overflow() -> Failure:
    advice = "Compact the conversation, or use a model with a larger window."
    return Failure("has no room left in its context window", advice, Fault.OVERFLOW)


def over_the_rate(detail: str = "") -> Failure:
    summary = "was sent more tokens at once than your plan allows in a minute"
    advice = (
        "Waiting will not help. Compact the conversation, raise the limit, or change the model."
    )
    return Failure(summary, advice, Fault.OVERFLOW, detail=detail)


def _words(error: Any) -> str:
    match error:
        case str():
            return error
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:  # OpenRouter
            return f"{message}: {upstream}"
        case {"message": str(message), "param": str(param)} if param not in message:
            return f"{message} ({param})"
        case {"message": str(message)} | {"Message": str(message)} | {"detail": str(message)}:
            return message
    return jsontext.dumps(error).decode()


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * unit
    if not (date := headers.get("retry-after")):
        return None
    try:
        return max(0.0, utils.parsedate_to_datetime(date).timestamp() - time.time())
    except ValueError:
        return None
