"""Puts back in the account the refunds whose return invoices have outlasted the ledger."""

from msgspec import to_builtins

from daicho.engine import restored
from daicho.engine.store.rows import Origin
from daicho.ports import Files
from daicho_orders.account import account_of, names
from daicho_orders.account.records import (
    BY_HAND,
    GATEWAY,
    REFUND,
    TAG_OF_THE_REST,
    ByHand,
    tag_of,
)
from daicho_orders.documents.credits import UNMATCHED, Credit, paid_by_hand, record_in
from daicho_orders.documents.tasks import ISSUE_RETURN
from daicho_orders.domain import paths
from daicho_orders.ports.payments import PaymentRecord, RefundStatus
from daicho_orders.stored import OrderView, StoredOrder


def take_in_return_invoices(stored: StoredOrder, files: Files, payment: PaymentRecord | None) -> None:
    """Credits again the refunds that the documents show. A number stays taken in any case."""
    found, unrecorded = stored.row.restored, []
    assert found is not None
    known = {refund.grant.number for refund in account_of(stored).granted if refund.grant}
    for number in found.return_invoices:
        record, unmatched = (
            record_in(files.read(paths.partial_return_invoice(stored.id, number))),
            f"{UNMATCHED}{number}",
        )
        if record and _fits(stored, record.credits[0]):
            found.refunds.pop(unmatched, None)
            instance = _credit_again(stored, record.credits[0])
            for task in (names.REFUND_PART, ISSUE_RETURN.name):
                restored.record_as_done(stored, restored.recall(stored, task, instance), took_effect=True)
        elif record:
            found.refunds[unmatched] = number
        elif number not in known and number not in found.refunds.values():
            unrecorded.append(number)
    if record := record_in(files.read(paths.return_invoice(stored.id))):
        for credit in (credit for credit in record.credits if _fits(stored, credit)):
            _credit_again(stored, credit)
    if unrecorded:
        tags = _unknown_tags(stored, payment)
        tags = tags if len(tags) >= len(unrecorded) else [f"{UNMATCHED}{number}" for number in unrecorded]
        found.refunds = found.refunds | dict(zip(tags, unrecorded, strict=False))


def _fits(order: OrderView, credit: Credit) -> bool:
    """The shop may have sent again another version of the order than the one that was refunded."""
    account, bill = account_of(order), credit.grant.bill
    left = {band.rate: band.amount for band in account.rest.bands}
    is_within = all(band.rate in left and band.amount <= left[band.rate] for band in bill.bands)
    is_known = any(refund.grant == credit.grant for refund in account.granted)
    return is_known or (bill.currency == account.currency and is_within)


def _credit_again(stored: StoredOrder, credit: Credit) -> str:
    """Returns the refund's instance."""
    kind = GATEWAY if credit.request.made_outside else "RefundRequested"
    origin = Origin(credit.refund_id, kind, stored.order.origin.correlation_id, "daicho")
    with_its_id = (fact for fact in reversed(stored.facts_of(REFUND)) if fact.id == credit.refund_id)
    if not (fact := next(with_its_id, None)):
        fact = stored.new_fact(REFUND, credit.refund_id, credit.request, origin)
        fact.after_cancellation = False
        if all(other.number != credit.place for other in stored.facts_of(REFUND)):
            fact.number = credit.place
        stored.add_fact(fact)
    operation = restored.recall(stored, names.REFUND_PART, fact.instance)
    operation.started_at, operation.checkpoint = operation.started_at or stored.now, to_builtins(credit.grant)
    if (unknown := credit.by_hand - paid_by_hand(stored, account_of(stored).refund(fact.instance))) > 0:
        paid = ByHand(operation.name, credit.grant.bill.currency, unknown)
        stored.add_fact(stored.new_fact(BY_HAND, f"R{credit.grant.number}", paid, origin))
    return fact.instance


def _unknown_tags(order: OrderView, payment: PaymentRecord | None) -> list[str]:
    """Return invoices were numbered in the order in which their refunds were made."""
    known = {TAG_OF_THE_REST, *(refund.tag for refund in account_of(order).granted)}
    made = (
        (refund for refund in payment.refunds if refund.status is not RefundStatus.FAILED) if payment else ()
    )
    return [tag for refund in made if (tag := refund.tag or tag_of(refund.id)) not in known]
