"""Stock kept by the shop's own service, which follows docs/stock-service.openapi.yaml."""

import re
from collections.abc import Mapping
from typing import Annotated, TypeVar
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Meta, Struct

from shared.adapters.http_failures import failure_for
from shared.adapters.http_urls import base_url
from shared.domain.outcomes import UNKNOWN_SKU, WRONG_SETTING, Failure, Permanent, Transient, first_ten

_SERVICE = "stock service"

T = TypeVar("T")


class _Reservation(Struct):
    goods: dict[str, Annotated[int, Meta(ge=1)]]


class _Skus(Struct):
    skus: Annotated[list[str], Meta(min_length=1)]


class HttpStock:
    def __init__(self, url: str, token: str | None, *, timeout: float = 20) -> None:
        base = base_url(url, "DAICHO_STOCK_URL", gets_secret=bool(token))
        if token and not re.fullmatch(r"[!-~]+", token.strip()):
            raise Permanent(WRONG_SETTING, "DAICHO_STOCK_TOKEN must be ASCII without spaces")
        self._client = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            timeout=timeout,
            trust_env=base.startswith("https:"),  # a proxy would read a plain request, token and all
        )

    def reserve(self, key: str, goods: Mapping[str, int]) -> list[str]:
        reply = self._request("PUT", key, {"goods": dict(goods)})
        if reply.status_code == 200 and _read(reply, _Reservation) == _Reservation(dict(goods)):
            return []
        if reply.status_code == 410:
            raise Permanent("reservation already released")
        named = _read(reply, _Skus)
        # Only the order's own SKUs are repeated, so nothing else that the service says can reach a log.
        skus = sorted(goods.keys() & named.skus) if named else []
        if reply.status_code == 409 and skus:
            return skus
        if reply.status_code == 422 and skus:
            raise Permanent(UNKNOWN_SKU, first_ten(skus))
        raise _failure(reply)

    def release(self, key: str) -> None:
        reply = self._request("DELETE", key)
        if reply.status_code != 204:
            raise _failure(reply)

    def held(self, key: str) -> dict[str, int]:
        reply = self._request("GET", key)
        if reply.status_code == 200 and (reservation := _read(reply, _Reservation)):
            return reservation.goods
        raise _failure(reply)

    def _request(self, method: str, key: str, body: object = None) -> httpx.Response:
        try:
            return self._client.request(method, f"reservations/{quote(key, safe='')}", json=body)
        except httpx.HTTPError as error:
            raise Transient(f"{_SERVICE} unavailable", type(error).__name__) from None


def _read(reply: httpx.Response, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(reply.content, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _failure(reply: httpx.Response) -> Failure:
    if reply.is_success:
        detail = (
            f"its {reply.status_code} to a {reply.request.method} is not as in stock-service.openapi.yaml"
        )
        return Permanent(f"{_SERVICE} broke its contract", detail)
    return failure_for(_SERVICE, reply.status_code, reply.headers)
