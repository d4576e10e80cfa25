"""Tells the customer that the order is on its way, or that it is cancelled."""

from collections.abc import Callable
from decimal import Decimal
from pathlib import PurePosixPath

from consumers.notification import letters
from shared.domain import paths
from shared.domain.catalogue import Task
from shared.domain.ids import letter_id
from shared.domain.orders import Order
from shared.domain.outcomes import Done, InDoubt, Outcome, Skipped
from shared.domain.shop import Shop
from shared.engine.job import Job
from shared.ports import Files
from shared.ports.mail import Letter, Mail

Attachments = tuple[tuple[str, bytes], ...]


def confirm(job: Job, mail: Mail, files: Files, shop: Shop) -> Outcome:
    attachments = _attach(files, paths.invoice(job.order_id))
    return _send(job, mail, shop, lambda order: letters.confirmation(order, shop), attachments)


def correct(job: Job, mail: Mail, files: Files, shop: Shop) -> Outcome:
    reason, refund = job.order.progress.reason, job.earlier(Task.REFUND_PAYMENT)
    assert reason is not None
    refunded = job.order.bill.total if refund is not None and refund.took_effect else Decimal()
    attachments = (
        _attach(files, paths.return_invoice(job.order_id)) if job.earlier(Task.SEND_CONFIRMATION) else ()
    )
    return _send(
        job, mail, shop, lambda order: letters.correction(order, shop, reason, refunded=refunded), attachments
    )


def _send(
    job: Job, mail: Mail, shop: Shop, write: Callable[[Order], tuple[str, str]], attachments: Attachments
) -> Outcome:
    order, task = job.details_if_kept, job.operation.task
    if order is None or order.email is None:
        return Skipped("no mail address")
    message_id = letter_id(task, job.order_id, job.order.accepted_at)
    if job.operation.unsure:
        sent = mail.has_sent(message_id)
        if sent is None:
            raise InDoubt(
                "mail may have been sent", f"an earlier attempt at {message_id} did not report back"
            )
        if sent:
            return Done("sent")
    subject, text = write(order)
    job.require_lease()
    mail.send(Letter(message_id, shop.mail_from, order.email, subject, text, job.started(task), attachments))
    return Done("sent")


def _attach(files: Files, name: str) -> Attachments:
    content = files.read(name)
    return ((PurePosixPath(name).name, content),) if content else ()
