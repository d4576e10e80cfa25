"""Says where an order's money is, for the entries that leave it to a person."""

from daicho.domain.outcomes import first_ten
from daicho.domain.text import Money, Phrase
from daicho_orders.account import Account
from daicho_orders.account.movement import Channel, Movement, MovementKind, MovementState
from daicho_orders.account.movements import SHOPS_WORD


def where_it_came_from(account: Account, currency: str) -> Phrase | None:
    """The latest payment comes first."""
    payments = [_payment(payment) for payment in reversed(account.counted(MovementKind.RECEIVED, currency))]
    return Phrase("Received: {payments}", payments=first_ten(payments)) if payments else None


def how_it_failed(refund_ids: list[str], owed: Money) -> Phrase:
    """What is owed may be more or less than these refunds were for."""
    return Phrase(
        "{ids} failed after it had been made, so {money} is owed. Repay it in another way",
        ids=first_ten(refund_ids),
        money=owed,
    )


def _payment(payment: Movement) -> Phrase:
    values = {"money": payment.money, "id": payment.id}
    if payment.channel is Channel.GATEWAY and payment.state is MovementState.PENDING:
        return Phrase("{money} that the gateway holds for the unfinished payment {id}", **values)
    if payment.channel is Channel.GATEWAY:
        return Phrase("{money} at the gateway as {id}", **values)
    if payment.channel is Channel.CARRIER:
        return Phrase("{money} by the carrier as {id}", **values)
    if payment.id == SHOPS_WORD and not payment.source:
        return Phrase("{money} by the shop before the order came", money=payment.money)
    return Phrase("{money} by the shop as {id}", **values)
