"""Issues the invoice and the shipping instruction, and voids them."""

from consumers.documents import invoice, shipping
from shared.domain import paths
from shared.domain.catalogue import Task
from shared.domain.outcomes import Done, Outcome
from shared.domain.shop import Shop
from shared.engine.job import Job
from shared.ports import Files


def issue(job: Job, files: Files, shop: Shop) -> Outcome:
    order = job.details
    files.create(
        paths.invoice(job.order_id), invoice.render_invoice(order, shop, job.started(Task.ISSUE_DOCUMENTS))
    )
    files.create(paths.shipping_instruction(job.order_id), shipping.render_instruction(order))
    return Done("issued the invoice and the shipping instruction")


def void(job: Job, files: Files, shop: Shop) -> Outcome:
    order_id, bill, now = job.order_id, job.order.bill, job.started(Task.VOID_DOCUMENTS)
    # Take the name of any that is absent, so that a stalled worker cannot ship a refunded order.
    files.create(paths.shipping_instruction(order_id), paths.PLACEHOLDER)
    files.create(paths.invoice(order_id), paths.PLACEHOLDER)
    files.create(paths.shipping_void(order_id), shipping.render_void(order_id, now))
    if not files.read(paths.invoice(order_id)):
        files.create(
            paths.return_invoice(order_id), invoice.render_void_notice(order_id, bill.currency, shop, now)
        )
        return Done("voided before an invoice was issued")
    issued_at = job.started(Task.ISSUE_DOCUMENTS)
    pdf = invoice.render_return_invoice(
        order_id, bill, job.details_if_kept, shop, issued_at=issued_at, returned_at=now
    )
    files.create(paths.return_invoice(order_id), pdf)
    return Done("issued the return invoice and voided the shipping instruction")
