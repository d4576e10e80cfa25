"""Where each file lives. A name's first part is its folder, or in Azure its blob container."""

from shared.domain.ids import file_stem

INVOICES = "invoices"
SHIPPING = "shipping"
REJECTED = "rejected"
DEAD_LETTERS = "dead-letters"
OWN_FOLDERS = (REJECTED, DEAD_LETTERS)
"""Those that are no task's."""

PLACEHOLDER = b""
"""Holds the name of a document that must never be written, or written again."""


def invoice(order_id: str) -> str:
    return f"{INVOICES}/invoice-{file_stem(order_id)}.pdf"


def return_invoice(order_id: str) -> str:
    return f"{INVOICES}/invoice-{file_stem(order_id)}.void.pdf"


def partial_return_invoice(order_id: str, number: int) -> str:
    return f"{INVOICES}/invoice-{file_stem(order_id)}.return-{number}.pdf"


def shipping_instruction(order_id: str) -> str:
    return f"{SHIPPING}/shipping-{file_stem(order_id)}.csv"


def shipping_void(order_id: str) -> str:
    return f"{SHIPPING}/shipping-{file_stem(order_id)}.void.csv"


def rejected(entry_id: str, fingerprint: str) -> str:
    return f"{REJECTED}/{entry_id}.{fingerprint[:12]}.json"
