"""What a server's response means: a reply, a refusal, or a failure and what to do about it."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Literal, NamedTuple

_FILTERED = re.compile(
    r"content[ _-]?(filter|policy|management)|invalid_prompt|data_inspection|moderation|flagged|prohibited_content"
)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|(prompt|input) is too long|maximum model length")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance")


class Reply(NamedTuple):
    text: str
    end: Literal["finished", "cut off", "refused", "prompt too long"] = "finished"


class Failure(NamedTuple):
    """No answer came. That says nothing about the model, so it is never scored."""

    cause: Literal["busy", "passing", "unreachable", "request", "key", "credit", "address"]
    status: int | None
    message: str
    wait: float | None = None
    """Seconds, from Retry-After."""


def read(status: int, headers: Mapping[str, str], content: str) -> Reply | Failure:
    try:
        body = json.loads(content)
    except ValueError:
        body = None
    match body:
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            return Reply("", "refused")
        case {"choices": [{"message": dict(message)} as choice, *_]} if choice.get("finish_reason") != "error":
            if message.get("refusal"):
                return Reply(str(message["refusal"]), "refused")
            text = message.get("content") or ""
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if isinstance(part, dict) and "text" in part)
            return Reply(str(text), "cut off" if choice.get("finish_reason") == "length" else "finished")
        case {"error": {"code": int(code)}} if status == 200:  # gateways pass an upstream failure on like this
            status = code
    return _problem(status, content, _retry_after(headers))


def _problem(status: int, content: str, wait: float | None) -> Reply | Failure:
    said = content.lower()
    if status in (200, 400, 403, 422, 451) and _FILTERED.search(said):
        return Reply(content, "refused")
    if status == 413 or (status in (200, 400, 422) and _TOO_LONG.search(said)):
        return Reply(content, "prompt too long")
    if status == 402 or _NO_CREDIT.search(said):
        return Failure("credit", status, content)
    if status in (401, 403):
        return Failure("key", status, content)
    if status in (404, 405):
        return Failure("address", status, content)
    if status in (429, 529) or (status == 503 and wait is not None):
        return Failure("busy", status, content, wait)
    if 400 <= status < 500 and status not in (408, 409):
        return Failure("request", status, content)
    return Failure("passing", status, content, wait)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
        return float(value)
    date = parsedate_tz(value)
    return max(mktime_tz(date) - time.time(), 0) if date else None
