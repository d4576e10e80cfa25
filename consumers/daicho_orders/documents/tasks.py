"""Issues an order's documents, and voids them. Drawing is imported late, because it is slow to load."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timezone, tzinfo

from daicho.domain.money import ZERO
from daicho.domain.outcomes import Action, Done, Outcome, Skipped, StillInDoubt
from daicho.domain.text import Cause, Phrase
from daicho.engine.flow import Invariant, Problems, Question, Task
from daicho.engine.store.rows import INTAKE
from daicho.ports import Files
from daicho_orders.account import account_of, names
from daicho_orders.account.movement import MovementKind
from daicho_orders.account.records import Instruction
from daicho_orders.account.refunds import Refund
from daicho_orders.billing.clearance import require_the_money
from daicho_orders.billing.gateway import Gateways
from daicho_orders.documents import credits, legibility
from daicho_orders.documents.instructions import has_instruction, instruction_file, other_instruction_in
from daicho_orders.documents.stamp import document_number, stamped_at
from daicho_orders.domain import paths
from daicho_orders.domain.shop import Shop
from daicho_orders.domain.states import State
from daicho_orders.evidence import Evidence
from daicho_orders.stored import OrderJob, OrderView

_UNPRINTABLE = "unprintable"
_NO_REFUND = Cause("return invoice without a refund")


def end_of_hold(order: OrderView) -> datetime:
    return order.order.accepted_at + order.policy.hold


def new_versions(order: OrderView) -> list[str]:
    version = order.terms.instruction_version
    return [f"v{version}"] if version else []


def zone_of(order: OrderView, shop: Shop) -> tzinfo:
    """The zone in which the order's documents are dated, even once its details are erased."""
    return shop.zone or (timezone(offset) if (offset := order.terms.utc_offset) else UTC)


def _dating(order: OrderView, shop: Shop) -> Shop:
    return replace(shop, zone=zone_of(order, shop))


def _issued_on(order: OrderView, invoice: bytes, shop: Shop) -> date:
    """The invoice knows best: it may have been dated in another time zone, or before a restore."""
    return (stamped_at(invoice) or order.started(ISSUE).astimezone(zone_of(order, shop))).date()


def issue(job: OrderJob, files: Files, shop: Shop, gateways: Gateways) -> Outcome:
    from daicho_orders.documents import invoice

    order, shop = job.details, _dating(job.order, shop)
    with job.preparing():
        require_the_money(job, gateways, has_instruction=lambda: has_instruction(job, files))
    # Without a checkpoint, an earlier release's instruction is inferred from times, and clocks can differ.
    may_differ = job.order.facts or job.order.terms.before_format_3
    if may_differ and not job.order.checkpoint(ISSUE, Instruction) and not has_instruction(job, files):
        job.checkpoint(lambda order: account_of(order).instruction_now())
    number = document_number(order.order_id, job.order.document_series)
    pdf = invoice.render_invoice(order, shop, job.started_at, number)
    files.create(paths.invoice(order.order_id), credits.with_record(pdf, job.order, number))
    if unprintable := legibility.unprintable_in(pdf):
        job.change_at_the_end(lambda stored: stored.observe(_UNPRINTABLE, unprintable, is_news=True))
    if not files.create(paths.shipping_instruction(order.order_id), instruction_file(job)):
        _follow_a_stalled_attempt(job, files)
    return Done(Phrase("issued the invoice and the shipping instruction"))


def _follow_a_stalled_attempt(job: OrderJob, files: Files) -> None:
    """One that knew of no report may have instructed the whole order after this one worked out less."""
    if job.order.checkpoint(ISSUE, Instruction) and (written := other_instruction_in(files, job.order)):
        job.checkpoint(lambda _: written)


def were_issued(job: OrderJob, files: Files) -> bool | None:
    """An invoice without its instruction is neither: the task must run again, or else be undone."""
    invoice, instruction = map(files.read, _issued(job.order))
    if job.order.document_series and instruction is None:
        raise StillInDoubt("may have been shipped", Phrase("its documents may have been lost with the files"))
    return None if invoice and instruction is None else bool(invoice)


def was_replaced(job: OrderJob) -> bool:
    """The shop may not have sent again the version that the warehouse has."""
    found = job.order.row.restored and job.order.row.restored.version
    return (found or 0) > job.order.version


def replace_instruction(job: OrderJob, files: Files) -> Outcome:
    name = paths.shipping_instruction(job.order.id)
    # A worker that stalls here must not overwrite a newer instruction, or bring back an erased one.
    while (standing := files.read(name)) != (instruction := instruction_file(job, in_place_of=standing)):
        job.require_lease()
        if standing is None:
            files.create(name, instruction)
        else:
            files.swap(name, standing, instruction)
    return Done(Phrase("replaced the shipping instruction"))


def questions(order: OrderView) -> Iterator[Question]:
    if not order.reason:
        yield from legibility.questions(ISSUE.name, order.observation(_UNPRINTABLE, int))
    for number in credits.unmatched_numbers(order):
        reason = Phrase(
            "{number} was issued, and the ledger lost its refund. Enter it in the books by hand, "
            "and do not refund it again",
            number=document_number(order.id, None, number),
        )
        yield Question(f"return invoice {number}", INTAKE, _NO_REFUND, reason, (Action.RESOLVE,))


def issue_return(job: OrderJob, files: Files, shop: Shop) -> Outcome:
    order, refund = job.order, account_of(job.order).refund(job.instance)
    if not (grant := refund.grant) or not grant.bill.bands:
        return Skipped(Phrase("nothing to credit"))
    pdf = _return_invoice(job, shop, files.read(paths.invoice(order.id)) or b"", refund)
    files.create(paths.partial_return_invoice(order.id, grant.number), pdf)
    return Done(Phrase("issued return invoice {number}", number=grant.number))


def void(job: OrderJob, files: Files, shop: Shop) -> Outcome:
    from daicho_orders.documents import invoice, shipping

    order, now, shop = job.order, job.started_at, _dating(job.order, shop)
    # Take the name of any that is absent, so that a stalled worker cannot ship a refunded order.
    files.create(paths.shipping_instruction(order.id), paths.PLACEHOLDER)
    files.create(paths.invoice(order.id), paths.PLACEHOLDER)
    files.create(paths.shipping_void(order.id), shipping.render_void(order.id, now))
    may_be_collected = order.terms.payment_kind == "on_delivery" and not order.took_effect(ISSUE)
    if may_be_collected and not files.read(paths.shipping_instruction(order.id)):
        job.checkpoint(lambda _: names.NEVER_INSTRUCTED)
    if not (original := files.read(paths.invoice(order.id))) and not order.took_effect(ISSUE):
        notice = invoice.render_void_notice(order.id, order.bill.currency, shop, now)
        files.create(paths.return_invoice(order.id), notice)
        return Done(Phrase("voided before an invoice was issued"))
    files.create(paths.return_invoice(order.id), _return_invoice(job, shop, original or b""))
    return Done(Phrase("issued the return invoice and voided the shipping instruction"))


def _return_invoice(job: OrderJob, shop: Shop, original: bytes, refund: Refund | None = None) -> bytes:
    """Draws the return invoice of a refund, or else that of all the rest."""
    from daicho_orders.documents import invoice

    order, account, grant = job.order, account_of(job.order), refund and refund.grant
    number, record = grant.number if grant else account.next_return_number, credits.record_in(original)
    pdf = invoice.render_return_invoice(
        order.id,
        grant.bill if grant else account.rest,
        order.details,
        _dating(order, shop),
        issued_on=_issued_on(order, original, shop),
        returned_at=job.started_at,
        number=number,
        goods=refund.request.goods if refund else account.rest_of_the_lines,
        is_cancellation=not refund,
        series=order.document_series,
        original_number=record.number if record else None,
    )
    # The rest is less by refunds that may never get a return invoice of their own.
    unissued = (other for other in account.granted if not order.is_done(ISSUE_RETURN, other.fact.instance))
    own_number = document_number(order.id, order.document_series, number)
    return credits.with_record(pdf, order, own_number, [refund] if refund else unissued)


def erase(order: OrderView, files: Files) -> Iterator[str]:
    """Invoices are business records, and stay."""
    if files.read(name := paths.shipping_instruction(order.id)):
        files.replace(name, paths.PLACEHOLDER)
        yield name


def check(order: OrderView, evidence: Evidence, files: Files) -> Problems:
    invoice, shipping = (evidence.files.get(name) for name in _issued(order))
    account = account_of(order)
    payments = [movement for movement in account.movements if movement.kind is MovementKind.RECEIVED]
    was_paid_to_the_shop = any(payment.source or not account.payment for payment in payments)
    is_at_the_gateway = any(payment.taken or payment.funded for payment in evidence.payments)
    is_paid = is_at_the_gateway or was_paid_to_the_shop or account.may_have_been_paid
    may_ship = is_paid or not order.bill.total or order.terms.payment_kind == "on_delivery"
    if (invoice or shipping) and not (may_ship and order.is_done(names.CHARGE) and order.attempted(ISSUE)):
        yield Invariant.IN_ORDER, Phrase("it has documents, and was not paid for")
    if order.took_effect(ISSUE) and (invoice or not order.document_series):
        if not invoice:
            yield Invariant.IN_ORDER, Phrase("its invoice is missing")
        if not shipping and (shipping is None or order.details):  # erasing leaves it empty
            yield Invariant.IN_ORDER, Phrase("its shipping instruction is missing")
    for instance, name in _return_invoices_by_instance(order).items():
        is_due = order.took_effect(ISSUE_RETURN, instance) and not order.by_hand(ISSUE_RETURN, instance)
        if is_due and not evidence.files.get(name):
            yield Invariant.IN_ORDER, Phrase("a return invoice is missing")
    may_differ = (order.facts or account.instruction.collect) and not order.row.restored
    if shipping and order.took_effect(ISSUE) and order.details and not order.reason and may_differ:
        yield from _check_the_instruction(order, files.read(paths.shipping_instruction(order.id)) or b"")
    notices = [evidence.files.get(name) for name in _notices(order)]
    if order.state == State.CANCELLED and (invoice or shipping) and not all(notices):
        if not order.by_hand(VOID):
            yield Invariant.BALANCED, Phrase("it is cancelled, and its documents still stand")
    elif any(notices) and not order.reason:
        yield Invariant.BALANCED, Phrase("its documents are void, and it is not cancelled")


def _check_the_instruction(order: OrderView, file: bytes) -> Problems:
    from daicho_orders.documents import shipping

    account, (goods, collect) = account_of(order), shipping.read_instruction(file)
    assert order.details is not None
    due = shipping.render_instruction(order.details, account.instructed, None)
    if goods != shipping.read_instruction(due)[0]:
        yield Invariant.BALANCED, Phrase("its shipping instruction lists other goods than the account does")
    if not collect:
        return
    owed = account.instruction.collect or ZERO
    # Format 2 left refunded goods out, and had the carrier collect for them all the same.
    is_of_format_2 = order.terms.before_format_3 and not order.checkpoint(ISSUE, Instruction)
    if is_of_format_2 and account.uncollected and not order.has_open_work:
        owed = min(owed, account.outstanding) if account.instructed != account.goods.ordered else owed
    if collect != f"{account.money(owed).amount:f}":
        problem = Phrase(
            "the carrier is told to collect {collect}, and the account has {owed:bare}",
            collect=f"{account.currency} {collect}",
            owed=account.money(owed),
        )
        yield Invariant.BALANCED, problem


def _issued(order: OrderView) -> tuple[str, str]:
    return paths.invoice(order.id), paths.shipping_instruction(order.id)


def _notices(order: OrderView) -> tuple[str, str]:
    return paths.return_invoice(order.id), paths.shipping_void(order.id)


def _return_invoices(order: OrderView) -> list[str]:
    return list(_return_invoices_by_instance(order).values())


def _return_invoices_by_instance(order: OrderView) -> dict[str, str]:
    refunds = account_of(order).refunds if order.is_accepted else []
    return {
        refund.fact.instance: paths.partial_return_invoice(order.id, refund.grant.number)
        for refund in refunds
        if refund.grant
    }


ISSUE = Task(
    names.ISSUE,
    issue,
    event="DocumentsIssued",
    words=("issuing documents", "帳票発行"),
    so_far=("documents", "帳票発行"),
    owner="documents",
    rate=100,
    folders=(paths.INVOICES, paths.SHIPPING),
    happened=were_issued,
    advice=Phrase(
        "Ask the warehouse whether it has had this order's shipping instruction. If so, resolve it as "
        "happened. If not, resolve it as not happened, and the documents are issued now."
    ),
    files=_issued,
    check=check,
    erase=erase,
)
VOID = Task(
    "void-documents",
    void,
    event="DocumentsVoided",
    words=("voiding documents", "帳票取消"),
    owner="documents",
    rate=100,
    folders=ISSUE.folders,
    files=_notices,
)
ISSUE_RETURN = Task(
    "issue-return-invoice",
    issue_return,
    event="ReturnInvoiceIssued",
    words=("issuing a return invoice", "返還請求書発行"),
    owner="documents",
    rate=100,
    folders=(paths.INVOICES,),
    files=_return_invoices,
)
REPLACE_INSTRUCTION = Task(
    "replace-instruction",
    replace_instruction,
    event="InstructionReplaced",
    words=("replacing the shipping instruction", "出荷指示の差し替え"),
    happened=was_replaced,
    owner="documents",
    rate=100,
)
