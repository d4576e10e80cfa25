"""Postal addresses, in the order in which their country writes them."""

import re
from functools import cache

from babel import Locale

from daicho.domain.text import Language
from daicho_orders.domain.orders import Party

_EAST_ASIAN_SCRIPT = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f]")
_JAPANESE_POSTCODE = re.compile(r"(?<![0-9])[0-9]{3}-[0-9]{4}$")
_LARGEST_FIRST = {"JP", "CN", "KR", "TW"}
_CITY_REGION_POSTCODE = {"US", "CA", "AU", *_LARGEST_FIRST}
_POSTCODE_CITY = {
    *("AT", "BE", "BG", "CH", "CZ", "DE", "DK", "EE", "ES", "FI", "FR", "GR", "HR", "IS"),
    *("IT", "LT", "LU", "MX", "MY", "NL", "NO", "PL", "PT", "RO", "SE", "SI", "SK", "TR"),
}
_OTHER_NAMES = {"jpn": "JP", "日本国": "JP", "usa": "US", "united states of america": "US", "uk": "GB"}


def address_lines(party: Party, language: Language) -> list[str]:
    """Returns the address without the name. A country with no rule here gets a line for each part."""
    street = [*(party.address or "").splitlines(), *(party.address2 or "").splitlines()]
    city, region, postcode = party.city, party.region, party.postcode
    in_own_script = bool(_EAST_ASIAN_SCRIPT.search(_join("", region, city, *street)))
    country = _code_of(party.country) if party.country else "JP" if in_own_script else None
    lines: list[str | None]
    if in_own_script and country in _LARGEST_FIRST:
        if postcode and country == "JP":
            postcode = "〒" + postcode.lstrip("〒 ")
        lines = [postcode, _join(" " if country == "KR" else "", region, city, *street[:1]), *street[1:]]
    elif country in _CITY_REGION_POSTCODE:
        lines = [*street, _join(" ", _join(", ", city, region), postcode)]
    elif country in _POSTCODE_CITY:
        lines = [*street, _join(" ", postcode, city), region]
    else:
        lines = [*street, city, region, postcode]
    if party.country and (country, language) != ("JP", "ja"):
        lines.append(Locale(language).territories.get(country or "", party.country))
    return [line for line in lines if line]


def is_in_japan(party: Party) -> bool:
    """Goes by what is written in ASCII, so it holds even if the rest was decoded wrongly."""
    if party.country and (code := _code_of(party.country)):
        return code == "JP"
    return bool(_JAPANESE_POSTCODE.search(party.postcode or "")) or (party.phone or "").startswith("+81")


def _join(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))


def _code_of(country: str) -> str | None:
    return _codes_by_name().get(country.casefold())


@cache
def _codes_by_name() -> dict[str, str]:
    return _OTHER_NAMES | {
        spelling.casefold(): code
        for language in ("en", "ja")
        for code, name in Locale(language).territories.items()
        for spelling in (code, name)
        if code.isalpha()
    }
