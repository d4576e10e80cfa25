"""Tells the customer how the order stands. The letters are imported late, because Jinja is slow to load."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import PurePosixPath

from daicho.domain.outcomes import Done, Outcome, OverQuota, Reason, Skipped, Wait
from daicho.domain.text import Phrase
from daicho.engine.flow import Invariant, Problems, Task
from daicho.engine.store.rows import Origin
from daicho.ports import Files
from daicho_orders import inventory
from daicho_orders.account import account_of, names
from daicho_orders.account.movement import Channel, MovementState
from daicho_orders.billing import payments
from daicho_orders.domain import paths
from daicho_orders.domain.orders import Order
from daicho_orders.domain.shop import Shop
from daicho_orders.evidence import Evidence
from daicho_orders.notification import happened
from daicho_orders.notification.message_ids import message_id
from daicho_orders.notification.repayment import Repayment
from daicho_orders.ports.mail import Letter, Mail
from daicho_orders.stored import OrderJob, OrderView

Attachments = tuple[tuple[str, bytes], ...]
Write = Callable[[Order, Shop], tuple[str, str]]


def request_payment(job: OrderJob, mail: Mail, shop: Shop) -> Outcome:
    from daicho_orders.notification import letters

    account = account_of(job.order)
    if not account.outstanding or (account.payment and account.payment.taken):
        return Skipped(Phrase("nothing to pay"))
    write = partial(
        letters.payment_instructions,
        amount=account.outstanding,
        due_at=payments.due_at(job.order),
        link=account.payment.instructions_url if account.payment else None,
    )
    return _send(job, mail, shop, write)


def confirm(job: OrderJob, mail: Mail, files: Files, shop: Shop) -> Outcome:
    from daicho_orders.notification import letters

    instruction = account_of(job.order).instruction if job.order.facts else None
    write = partial(letters.confirmation, to_collect=instruction.collect if instruction else None)
    return _send(job, mail, shop, write, lambda: _attach(files, paths.invoice(job.order.id)))


def notify_shipment(job: OrderJob, mail: Mail, shop: Shop) -> Outcome:
    from daicho_orders.notification import letters

    goods = account_of(job.order).goods
    shipment = next(shipment for shipment in goods.shipments if shipment.fact.instance == job.instance)
    write = partial(
        letters.dispatch,
        goods=shipment.goods,
        carrier=shipment.parcel.carrier,
        tracking_number=shipment.parcel.tracking_number,
        more_to_come=goods.is_more_to_come,
    )
    return _send(job, mail, shop, write)


def notify_refund(job: OrderJob, mail: Mail, files: Files, shop: Shop) -> Outcome:
    from daicho_orders.notification import letters

    order, account = job.order, account_of(job.order)
    refund = account.refund(job.instance)
    assert refund.grant is not None
    repayment, name = (
        _repayment(order, refund.operation),
        paths.partial_return_invoice(order.id, refund.grant.number),
    )
    is_deducted = job.instance in account.taken_off_the_cash and not order.reason
    if not repayment.money and not is_deducted:
        return Skipped(Phrase("no money was given back"))
    write = partial(
        letters.refund,
        repayment=repayment,
        goods=refund.request.goods,
        to_collect=account.instruction.collect if is_deducted else None,
    )
    return _send(job, mail, shop, write, lambda: _attach(files, name))


def _repayment(order: OrderView, operation: str) -> Repayment:
    account = account_of(order)
    parts = account.paid_back_for(operation)
    return Repayment(
        account.sums_paid_back_for(operation),
        by_hand=any(part.channel is not Channel.GATEWAY for part in parts),
        is_pending=any(part.state is MovementState.PENDING for part in parts),
    )


def correct(job: OrderJob, mail: Mail, files: Files, shop: Shop, reasons: Sequence[Reason]) -> Outcome:
    from daicho_orders.notification import letters

    order, request = job.order, job.order.row.cancellation
    assert order.reason is not None
    write = partial(
        letters.correction,
        reason=order.reason,
        to_customer=next((reason.to_customer for reason in reasons if reason == order.reason), None),
        repayment=_repayment(order, names.REFUND_REST),
        short=inventory.short_skus(order),
        by_customer=bool(request and request.origin.event_type != Origin.OPERATOR),
    )
    if not order.operation(CONFIRM):  # the customer has no invoice to set it against
        return _send(job, mail, shop, write)
    return _send(job, mail, shop, write, lambda: _attach(files, paths.return_invoice(order.id)))


def _send(
    job: OrderJob, mail: Mail, shop: Shop, write: Write, attach: Callable[[], Attachments] = tuple
) -> Outcome:
    order = job.order.details
    if order is None or order.email is None:
        return Skipped(Phrase("no mail address"))
    if not order.send_mail:
        return Skipped(Phrase("the shop mails the buyer itself"))
    own_id = message_id(job.order, job.operation.name, shop)
    letter = Letter(own_id, shop.mail_from, order.email, *write(order, shop), job.started_at, attach())
    job.require_lease()
    try:
        relay_id = mail.send(letter)
    except OverQuota as quota:
        return Wait("mail quota", job.now + (quota.retry_after or timedelta(minutes=5)))
    return Done(Phrase("sent as {relay_id}", relay_id=relay_id) if relay_id else Phrase("sent"))


def _attach(files: Files, name: str) -> Attachments:
    content = files.read(name)
    return ((PurePosixPath(name).name, content),) if content else ()


def letters_of(order: OrderView) -> list[str]:
    """The operations whose letters there may be. Any order could have the first two."""
    others = (
        it.name
        for task in (REQUEST_PAYMENT, NOTIFY_SHIPMENT, NOTIFY_REFUND)
        for it in order.operations_of(task)
    )
    return [CONFIRM.name, CORRECT.name, *others]


def check(order: OrderView, evidence: Evidence) -> Problems:
    if evidence.mailed[CONFIRM.name] and not (
        evidence.files.get(paths.invoice(order.id)) or order.document_series
    ):
        yield Invariant.IN_ORDER, Phrase("it was confirmed, and has no invoice")
    for name, sent in evidence.mailed.items():
        operation = order.operations.get(name)
        if sent and not (operation and operation.started_at):
            yield (
                Invariant.IN_ORDER,
                Phrase("the mail of {task} left before that task had its turn", task=name),
            )
        if sent is False and operation and operation.took_effect and not order.document_series:
            yield (
                Invariant.NOTHING_SILENT,
                Phrase("the ledger says that {task} succeeded, and there is no such mail", task=name),
            )


_mail_task = partial(
    Task,
    owner="notification",
    rate=10,
    repeat_is_safe=False,
    happened=happened.was_sent,
    may_land_late=False,  # the folder answers for certain at once, and a relay never answers
    advice=Phrase("Look in the mail relay's log, then resolve it as sent or as not sent."),
    known_as=happened.id_in_the_log,
    skippable=True,
)

CONFIRM = _mail_task(
    "send-confirmation",
    confirm,
    event="ConfirmationSent",
    words=("confirmation mail", "確認メール送信"),
    so_far=("mailed", "メール送信"),
    check=check,
    system="mail",
)
CORRECT = _mail_task(
    "send-correction", correct, event="CorrectionSent", words=("cancellation mail", "取消メール送信")
)
REQUEST_PAYMENT = _mail_task(
    "request-payment",
    request_payment,
    event="PaymentRequested",
    words=("payment instructions", "支払案内メール送信"),
)
NOTIFY_SHIPMENT = _mail_task(
    "notify-shipment", notify_shipment, event="ShipmentNotified", words=("dispatch mail", "発送メール送信")
)
NOTIFY_REFUND = _mail_task(
    "notify-refund", notify_refund, event="RefundNotified", words=("refund mail", "返金メール送信")
)
