import pytest

from shared.domain.catalogue import Task
from shared.domain.machine import Progress, State, advance, amend, attempt, cancel
from shared.domain.outcomes import Declined, Done, Reason


def after(steps, **start):
    progress = Progress(**start)
    for _ in range(steps):
        progress = advance(attempt(progress), Done())
    return progress


def to_the_end(progress):
    tasks = []
    while progress.task:
        tasks.append(progress.task.value)
        progress = advance(attempt(progress), Done())
    return tasks, progress.state


def test_an_order_goes_through_stock_billing_documents_and_mail():
    tasks = ["reserve-stock", "charge-payment", "issue-documents", "send-confirmation"]
    assert to_the_end(Progress()) == (tasks, State.COMPLETED)
    assert [after(steps).state for steps in (1, 2, 3)] == ["stock_reserved", "billed", "shipping_instructed"]


def test_a_declined_card_releases_the_stock_and_closes_the_payment():
    progress = advance(attempt(after(1)), Declined(Reason.CARD_DECLINED))
    assert (progress.state, progress.reason) == (State.CANCELLING, Reason.CARD_DECLINED)
    assert to_the_end(progress) == (["release-stock", "refund-payment", "send-correction"], State.CANCELLED)


@pytest.mark.parametrize(
    ("steps", "undo"),
    [
        (0, []),
        (1, ["release-stock"]),
        (2, ["release-stock", "refund-payment"]),
        (3, ["void-documents", "release-stock", "refund-payment"]),
        (4, ["void-documents", "release-stock", "refund-payment"]),
    ],
)
def test_cancelling_undoes_what_was_done(steps, undo):
    assert to_the_end(cancel(after(steps), Reason.REQUESTED)) == ([*undo, "send-correction"], State.CANCELLED)


def test_a_task_that_never_reported_back_is_undone_too():
    assert cancel(attempt(after(2)), Reason.REQUESTED).task is Task.VOID_DOCUMENTS


def test_an_authorisation_is_lifted_even_if_billing_never_began():
    assert cancel(Progress(authorised=True), Reason.REQUESTED).task is Task.REFUND_PAYMENT


def test_the_first_reason_for_cancelling_stands():
    cancelled = cancel(after(1), Reason.OUT_OF_STOCK)
    assert cancel(cancelled, Reason.REQUESTED) == cancelled


def test_amending_releases_the_old_version_and_then_reserves_the_new():
    releasing = amend(after(1), 3, authorised=False)
    reserving = advance(attempt(releasing), Done())
    assert (releasing.task, releasing.task_version) == (Task.RELEASE_STOCK, 1)
    assert (reserving.task, reserving.task_version) == (Task.RESERVE_STOCK, 3)


def test_an_order_can_be_amended_until_billing_is_attempted():
    assert after(1).can_amend
    assert not attempt(after(1)).can_amend
