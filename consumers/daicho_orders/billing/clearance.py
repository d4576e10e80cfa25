"""Makes sure that an order's money is still there when its goods are about to leave."""

from collections.abc import Callable
from datetime import timedelta

from daicho.domain.outcomes import Action, Decision
from daicho.domain.text import Cause, Phrase
from daicho_orders.account import Account, account_of, names
from daicho_orders.account.movement import MovementKind, MovementState
from daicho_orders.billing.gateway import Gateways, OrderPayment
from daicho_orders.stored import OrderJob, OrderView

MONEY_IS_GONE = Cause("money is not there")

_FRESH_FOR = timedelta(minutes=10)


def require_the_money(job: OrderJob, gateways: Gateways, *, has_instruction: Callable[[], bool]) -> None:
    """Raises a decision if it is not, unless a person has approved, or it is too late to stop the goods."""
    order, charge = job.order, job.order.operation(names.CHARGE)
    is_stale = bool(order.policy.hold) or bool(
        charge and job.now - (charge.completed_at or job.now) > _FRESH_FOR
    )
    if job.is_approved or not (is_stale or order.row.news):
        return
    account = account_of(order)
    may_hold_money = [payment.id for payment in account.readings if payment.taken or payment.can_be_paid]
    if may_hold_money and (is_stale or account.outstanding):
        gateway = OrderPayment(job, gateways)
        for payment_id in may_hold_money:
            gateway.look_up(payment_id)
        account = gateway.take_note()
    if (problem := _why_not(job.order, account)) and not has_instruction():
        detail = Phrase("{problem}. Approve to ship all the same, or discard to cancel", problem=problem)
        raise Decision(MONEY_IS_GONE, detail).settled_by(Action.APPROVE, Action.DISCARD).until("payment")


def _why_not(order: OrderView, account: Account) -> Phrase | None:
    for dispute in (movement for movement in account.movements if movement.kind is MovementKind.DISPUTED):
        if dispute.state is not MovementState.WON:
            return Phrase("the customer disputes {id}", id=dispute.id)
    if order.terms.payment_kind == "on_delivery":
        return None
    if account.outstanding:
        return Phrase("the customer owes {money}", money=account.money(account.outstanding))
    if account.is_wholly_refunded and account.goods.to_ship:
        return Phrase("all that was paid is refunded")
    return None
