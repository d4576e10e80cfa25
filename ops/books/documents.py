"""An order's invoice and return invoices, as lines of the books."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from consumers.billing import payments, refunds, valuation
from consumers.documents.tasks import ISSUE, ISSUE_RETURN, VOID, zone_of
from shared.domain import paths
from shared.domain.money import ZERO, Bill, rounded
from shared.domain.shop import Shop
from shared.engine.flow import Task
from shared.engine.view import OrderView
from shared.ports import Files


@dataclass(frozen=True, slots=True)
class Document:
    date: dt.date
    """The one that it bears."""
    order_id: str
    return_number: int
    """Zero for the invoice."""
    payment_kind: str
    bill: Bill
    """With the tax included."""
    to_receive: Decimal
    file: str | None
    """None if a person made the document."""

    @property
    def is_return(self) -> bool:
        return bool(self.return_number)

    @property
    def number(self) -> str:
        return f"{self.order_id}-R{self.return_number}" if self.is_return else self.order_id


def documents_of(order: OrderView, shop: Shop, files: Files) -> Iterator[Document]:
    def exists(task: Task, file: str, instance: str = "") -> bool:
        """An attempt that failed, or that a cancellation overtook, may still have written its document."""
        operation = order.operation(task, instance)
        return bool(
            operation and operation.started_at and (order.is_done(task, instance) or files.read(file))
        )

    def document(task: Task, file: str, bill: Bill, number: int = 0, instance: str = "") -> Document:
        owed = ZERO if number or order.reason else payments.outstanding(order)
        return Document(
            order.started(task, instance).astimezone(zone_of(order, shop)).date(),
            order.id,
            number,
            order.terms.payment_kind,
            valuation.with_tax(bill),
            rounded(owed, bill.currency),
            None if order.by_hand(task, instance) else file,
        )

    if not exists(ISSUE, file := paths.invoice(order.id)):
        return
    yield document(ISSUE, file, order.bill)
    grants = refunds.grants(order)
    for instance, grant in grants.items():
        file = paths.partial_return_invoice(order.id, grant.number)
        if grant.bill.bands and exists(ISSUE_RETURN, file, instance):
            yield document(ISSUE_RETURN, file, grant.bill, grant.number, instance)
    if exists(VOID, file := paths.return_invoice(order.id)):
        yield document(VOID, file, valuation.rest(order), len(grants) + 1)
