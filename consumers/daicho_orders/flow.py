"""The only statement of the flow. Queues, functions, screens, reports and documents derive from it."""

from daicho.domain.text import Phrase
from daicho.engine.flow import Flow, Step
from daicho_orders import inventory, shipments
from daicho_orders.billing import answers, give_back, grants, notices, payments, questions
from daicho_orders.billing.charge import CHARGE
from daicho_orders.billing.give_back import REFUND, REFUND_PART
from daicho_orders.documents import tasks as documents
from daicho_orders.documents.tasks import ISSUE, ISSUE_RETURN, REPLACE_INSTRUCTION, VOID
from daicho_orders.domain.states import State
from daicho_orders.inventory import RELEASE, RESERVE, RESTOCK
from daicho_orders.notification.tasks import CONFIRM, CORRECT, NOTIFY_REFUND, NOTIFY_SHIPMENT, REQUEST_PAYMENT

FLOW = Flow(
    # On the way to `completed`
    Step(RESERVE, each=inventory.reservations, reaches=State.STOCK_RESERVED, undo=RELEASE, undo_after=[VOID]),
    Step(
        CHARGE,
        after=[RESERVE],
        waits_as=State.AWAITING_PAYMENT,
        reaches=State.BILLED,
        undo=REFUND,
        undo_also=payments.may_hold_money,
        undo_after=[VOID, REFUND_PART],
    ),
    Step(
        ISSUE, after=[CHARGE], not_before=documents.end_of_hold, reaches=State.SHIPPING_INSTRUCTED, undo=VOID
    ),
    Step(
        CONFIRM,
        after=[ISSUE],
        undo=CORRECT,
        undo_also=lambda _: True,
        undo_after=[VOID, RELEASE, REFUND],
        undo_despite=lambda order: [REFUND] if give_back.is_waiting_for_the_customer(order) else [],
    ),
    # Beside it
    Step(REQUEST_PAYMENT, side=True, when=payments.is_awaited),
    Step(REPLACE_INSTRUCTION, side=True, each=documents.new_versions, after=[ISSUE]),
    Step(NOTIFY_SHIPMENT, side=True, each=shipments.to_announce, after=[ISSUE]),
    Step(REFUND_PART, side=True, each=grants.requested, after=[ISSUE], despite_cancellation=True),
    Step(RESTOCK, side=True, each=inventory.restocks, despite_cancellation=True),
    Step(ISSUE_RETURN, side=True, each=grants.granted, after=[REFUND_PART], despite_cancellation=True),
    Step(NOTIFY_REFUND, side=True, each=grants.granted, after=[ISSUE_RETURN], despite_cancellation=True),
    cancelling_needs_approval=lambda order: order.attempted(ISSUE) or shipments.shipped(order) != "no",
    why_cancelling_needs_approval=Phrase("the documents were attempted, so goods may have left"),
    conclusions=[notices.explain_refunds],
    questions=[questions.questions, shipments.questions, documents.questions],
    answers=[answers.take_answer, shipments.take_answer],
    expected_by=shipments.expected_by,
)
