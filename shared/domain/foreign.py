"""What senders post in place of an order, so that a refusal can name it and not a missing field."""

from typing import Any

from shared.domain.fields import fold

DATA_CONTRACT = b"@\x06string"
DATA_CONTRACT_REMEDY = (
    "this is a string that .NET's DataContract serializer wrapped: send the JSON as UTF-8 bytes"
)

_CONVERT = "own JSON, which Daicho does not read: convert it to Daicho's order"
_OR_EXPORT = f"{_CONVERT}, or give `daicho run` the CSV export"
_BY_KEYS = [
    ({"$content"}, "a Logic Apps wrapper ($content): send json(base64ToString(...)) of it"),
    ({"messagetype", "message"}, "MassTransit's envelope: send its message alone, with UseRawJsonSerializer"),
    ({"lineitems", "financialstatus"}, f"Shopify's {_OR_EXPORT}"),
    ({"lineitems", "totalprice"}, f"Shopify's {_OR_EXPORT}"),
    ({"lineitems", "billing"}, f"WooCommerce's {_OR_EXPORT}"),
    ({"lineitems", "orderkey"}, f"WooCommerce's {_OR_EXPORT}"),
    ({"incrementid", "items"}, f"Magento's {_CONVERT}"),
    ({"amazonorderid"}, f"Amazon's {_OR_EXPORT}"),
    ({"receiptid", "transactions"}, f"Etsy's {_OR_EXPORT}"),
    ({"packagemodellist"}, f"Rakuten's {_OR_EXPORT}"),
    ({"uniquekey", "dispatchstatus"}, f"BASE's {_OR_EXPORT}"),
    ({"saledeliveries"}, f"カラーミー's {_OR_EXPORT}"),
]
_HOLDERS = {"order", "orders", "items", "results", "payload", "ordermodellist", "sale", "sales"}


def foreign_format(value: dict[str, Any], depth: int = 2) -> str | None:
    """What the object is, and the remedy. An API's reply holds its orders under a key such as `orders`."""
    fields = {fold(key): item for key, item in value.items()}
    if "lines" in fields:
        return None
    if found := next((words for keys, words in _BY_KEYS if keys <= fields.keys()), None):
        return f"this is {found}"
    for name in sorted(_HOLDERS & fields.keys()) if depth else ():
        first = held[0] if isinstance(held := fields[name], list) and held else held
        if isinstance(first, dict) and (found := foreign_format(first, depth - 1)):
            return found
    return None
