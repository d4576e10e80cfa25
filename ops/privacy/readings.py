"""The ways to read a rejected payload, which may be anything that a sender got wrong."""

import base64
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_plus

from ops.reading.headings import ORDERS
from shared.domain.events import load_json
from shared.domain.fields import fold

Record = dict[str, str]
"""An object's texts, by the name of the order field that each key stands for, or else by the key."""

_LAYERS = 3
# A body that is not UTF-8 is rejected for that very reason, and then searched in each of these.
_OTHER_ENCODINGS = ("cp932", "cp1252", "utf-16-le", "utf-16-be")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[\"\\/bfnrt]")
_BASE64 = re.compile(r"(?:[\w+/-]{60,76}\r?\n)*[\w+/-]{2,}", re.ASCII)
_SHORTEST_BASE64 = 12


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def texts(content: bytes, layers: int = _LAYERS) -> Iterator[str]:
    """The content as text, with JSON's escapes, percent-encoding and base64 undone."""
    plain = content.decode(errors="replace")
    if "\ufffd" in plain or "\0" in plain:
        yield from (normal(content.decode(encoding, "replace")) for encoding in _OTHER_ENCODINGS)
    for _ in range(_LAYERS):
        plain = _ESCAPES.sub(lambda escape: load_json(f'"{escape[0]}"'), plain)
    yield from map(normal, {plain, unquote_plus(plain)})
    runs = (run for run in _BASE64.findall(plain) if len(run) >= _SHORTEST_BASE64)
    if layers and (inside := b"\n".join(map(_from_base64, runs))):
        yield from texts(inside, layers - 1)


def records(content: bytes) -> list[Record]:
    """Each JSON object, however it is wrapped. A `ship_to` is part of the object that holds it."""
    found: list[Record] = []
    waiting: list[Any] = [_parsed(content)]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            found.append(dict(_fields(value)))
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str) and len(value) >= _SHORTEST_BASE64:
            waiting.append(_parsed(_from_base64(value) if _BASE64.fullmatch(value.rstrip("=")) else value))
    return found


def _fields(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, item in value.items():
        if isinstance(item, dict) and not prefix and fold(key) == "shipto":
            yield from _fields(item, "ship_to_")
        elif item is not None and not isinstance(item, dict | list):
            field, _ = ORDERS.recognise(prefix + key) or (key, 0)
            yield field, normal(str(item)).strip()


def _parsed(text: bytes | str) -> Any:
    with suppress(ValueError):
        return load_json(text)
    return None


def _from_base64(run: str) -> bytes:
    """As much as is there, if it was cut short."""
    letters = "".join(run.rstrip("=").split())
    return base64.urlsafe_b64decode(letters[: len(letters) - (len(letters) % 4 == 1)] + "==")
