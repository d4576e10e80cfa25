"""Bugs to plant in the product, each with the invariant by which the simulation must catch it."""

import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

from greenlet import getcurrent
from msgspec import to_builtins

from daicho.domain.outcomes import Declined, Skipped
from daicho.engine import cancellation, doubt, isolation, outbox, workflow
from daicho.engine.job import Job
from daicho.engine.outbox import Outbox
from daicho.engine.step import Steps
from daicho.engine.throttle import Throttle
from daicho_orders.account import Account, earlier_formats
from daicho_orders.account.goods import Goods
from daicho_orders.adapters import table_stock
from daicho_orders.billing import charge, grants, payments
from daicho_orders.billing.gateway import OrderPayment
from daicho_orders.domain import paths
from daicho_orders.domain.orders import Order
from daicho_orders.domain.reasons import OrderReason
from daicho_orders.notification import tasks as notification
from daicho_orders.ports.payments import PaymentStatus
from daicho_orders.stored import StoredOrder
from daicho_orders.system import OrderSystem as System
from tests.simulation.gateway import Gateway
from tests.simulation.scheduler import SECOND_RANGE
from tests.simulation.storage import MemoryFiles
from tests.simulation.world import FURTHER_FEATURES


class Bug(NamedTuple):
    owner: object
    name: str
    replacement: object
    """It is called in place of the owner's function, with that function and then its arguments."""
    caught_by: str
    traits: tuple[str, ...]
    """Of the seeds in which it is likely to show. The search skips the others."""

    @property
    def first_seed(self):
        return 0 if {*FURTHER_FEATURES, "second flow"}.isdisjoint(self.traits) else SECOND_RANGE

    def plant(self):
        original = getattr(self.owner, self.name)
        if isinstance(original, property):
            return patch.object(self.owner, self.name, property(partial(self.replacement, original.fget)))
        return patch.object(
            self.owner, self.name, lambda *args, **named: self.replacement(original, *args, **named)
        )


SAFEGUARDS, MISTAKES = {}, {}


def _removes(safeguard, owner, name, caught_by, *traits):
    return lambda replacement: SAFEGUARDS.setdefault(
        safeguard, Bug(owner, name, replacement, caught_by, traits)
    )


def _mistake(owner, name, caught_by, *traits):
    def add(replacement):
        MISTAKES[replacement.__name__.replace("_", "-")] = Bug(owner, name, replacement, caught_by, traits)

    return add


@_removes("token-check", Job, "operation_in", "once", "stall after in re")
def _any_token_will_do(_, job, stored):
    return stored.operations.get(job.operation.name)


@_removes("order-etag", StoredOrder, "writes", "never backwards")
def _write_unconditionally(writes, *args):
    return [write._replace(condition=None) for write in writes(*args)]


@_removes("stock-tombstones", table_stock.TableStock, "_release", "balanced", "stall before in reserve-")
def _release_only_what_is_there(release, stock, marker_key):
    return bool(stock._table.get("stock", [marker_key])) and release(stock, marker_key)


@_removes("payment-checkpoint", Job, "checkpoint", "once", "crash after in charge-")
def _store_the_payment_at_the_end(checkpoint, job, make):
    if job.operation.task != "charge-payment":
        return checkpoint(job, make)
    job.operation_in(job.stored).checkpoint = to_builtins(chosen := make(job.order))
    return chosen


@_removes("attempt-key", Gateway, "_once", "nothing silent", "gateway error")
def _one_key_for_all_attempts(once, gateway, key, request):
    return once(gateway, re.sub(r":\d+:", ":", key), request)


@_removes("in-doubt-rule", doubt, "perform_once", "once", "crash after in send-")
def _assume_not_sent(perform_once, task, job, *args):
    job.operation.unsure = False
    return perform_once(task, job, *args)


@_removes("lease-check", Job, "require_lease", "once", "stall after in send-", "operators")
def _send_however_late(_, job):
    pass


@_removes("outbox", Outbox, "rows", "nothing silent")
def _send_without_storing(*_):
    return []


@_removes("dispatch-number", StoredOrder, "dispatch", "nothing silent")
def _never_raise_the_number(dispatch, stored, operation, *args):
    operation.dispatch = 0
    dispatch(stored, operation, *args)


@_removes("void-placeholder", MemoryFiles, "create", "balanced", "stall before in issue-", "impatience")
def _leave_absent_names_free(create, files, name, content):
    return content != paths.PLACEHOLDER and create(files, name, content)


@_removes("isolation", isolation, "report_order", "isolated", "damage")
def _stop_at_a_bad_row(_, ledger, order_id, error):
    raise error


@_removes("rate-limit", Throttle, "take_turn", "limited", "rate limits")
def _every_turn_is_now(_, throttle, task):
    return throttle._clock.now()


@_mistake(OrderPayment, "confirm", "justified", "payment slow")
def processing_counts_as_declined(confirm, *args):
    payment = confirm(*args)
    return (
        replace(payment, status=PaymentStatus.DECLINED)
        if payment.status is PaymentStatus.PROCESSING
        else payment
    )


@_mistake(table_stock, "_shortages", "justified")
def every_order_is_out_of_stock(_, wanted, rows):
    return list(wanted)


@_mistake(table_stock, "_shortages", "justified", "scarcity")
def the_last_unit_is_refused(shortages, wanted, rows):
    return shortages({sku: units and units + 1 for sku, units in wanted.items()}, rows)


@_mistake(table_stock, "move", "balanced", "counts")
def stock_moves_an_hour_early(move, sku, taken, rows, now):
    return move(sku, taken, rows, now - timedelta(hours=1))


@_mistake(Order, "hash_without", "nothing silent", "mistakes")
def the_hash_ignores_the_lines(hash_without, order, fields):
    return hash_without(order.model_copy(update={"lines": []}), fields)


@_mistake(OrderPayment, "lift", "balanced", "amendments")
def a_replaced_authorisation_stays(*_):
    pass


@_mistake(cancellation, "begin_if_due", "in order", "stall before in reserve-")
def a_cancellation_ignores_a_lease(_, stored):
    if cancellation.is_due(stored):
        cancellation.begin(stored, stored.row.cancellation.reason)


@_mistake(System, "_erase_files", "justified", "erasure")
def erasure_keeps_the_shipping_file(*_):
    return ()


@_mistake(OrderPayment, "refund", "balanced")
def a_refund_is_a_penny_short(refund, gateway, payment, tag, money):
    return refund(gateway, payment, tag, money._replace(amount=money.amount - Decimal("0.01")))


@_mistake(Account, "rest", "justified", "refunds", "cancellations")
def a_cancellation_credits_refunds_again(rest, account):
    return account._order.bill if account._order.reason else rest(account)


@_mistake(cancellation, "begin", "justified")
def a_lapse_counts_as_a_decline(begin, stored, reason):
    begin(stored, OrderReason.CARD_DECLINED if reason == OrderReason.AUTHORISATION_LAPSED else reason)


@_mistake(payments, "due_at", "justified", "paying later")
def the_deadline_is_early(due_at, order):
    return due_at(order) - timedelta(minutes=2)


@_mistake(notification, "_send", "nothing silent", "shipments")
def a_second_shipment_is_not_mailed(send, job, *args):
    return Skipped("mailed already") if job.instance == "s2" else send(job, *args)


@_mistake(Goods, "progress", "justified", "shipments")
def a_part_counts_as_all_shipped(progress, goods):
    return progress(goods).replace("partly", "yes")


@_mistake(grants, "require_approval", "justified")
def small_refunds_need_approval(require_approval, order, what, in_all, **named):
    require_approval(order, what, 2 * in_all, **named)


@_mistake(grants, "require_approval", "accountable")
def large_refunds_need_no_approval(*_, **__):
    pass


@_mistake(workflow, "wake", "justified", "paying later")
def waiting_counts_towards_the_expiry(wake, stored, operation, due_at=None):
    return wake(stored, operation, due_at) if operation.replayed_at else stored.dispatch(operation, due_at)


@_mistake(workflow, "wake", "nothing silent", "paying later")
def a_payment_wakes_nothing(wake, stored, operation, due_at=None):
    if due_at:
        wake(stored, operation, due_at)


@_mistake(charge, "_await_at_the_gateway", "balanced", "paying later")
def a_partly_funded_transfer_is_cancelled_unasked(await_at_the_gateway, job, gateway, payment):
    if payment.funded and job.now >= payments.due_at(job.order):
        payment = gateway.cancel(payment)
    return await_at_the_gateway(job, gateway, payment)


@_mistake(Goods, "to_restock", "balanced", "refunds")
def a_mixed_return_restocks_every_line(to_restock, goods, refund):
    return Counter(refund.request.goods) & goods.ordered if to_restock(goods, refund) else Counter()


@_mistake(Goods, "_take_back", "justified", "refunds", "shipments")
def a_return_counts_as_goods_called_off(take_back, goods, refund):
    returned = goods.returned.copy()
    take_back(goods, refund)
    goods.called_off += goods.returned - returned
    goods.returned = returned


@_mistake(Steps, "finish", "justified", "paying later", "stall after")
def a_decline_ignores_a_payment_that_came_meanwhile(finish, steps, job, ending, *args):
    def overlook_the_news(stored):
        stored.operations[job.operation.name].news_seen = stored.row.news

    if isinstance(ending, Declined):
        job.change_at_the_end(overlook_the_news)
    return finish(steps, job, ending, *args)


@_mistake(Outbox, "_try", "justified", "faults in pairs", "message delayed")
def the_next_message_vouches_for_an_unpublished_event(try_to_send, box, items):
    thread = vars(getcurrent())
    if (unsent := thread.pop("unsent", None)) and (carrier := outbox._carrier(items)):
        travelling = outbox.items_of(items[carrier].message.unpublished)
        items = items | {carrier: outbox._carrying(items[carrier], unsent, travelling)}
    thread["unsent"] = try_to_send(box, items)
    return thread["unsent"]


@_mistake(outbox, "_carrying", "nothing silent")
def a_message_vouches_for_the_events_that_it_carries(carrying, item, sent_keys, travelling):
    return carrying(item, [*sent_keys, *travelling], travelling)


@_mistake(earlier_formats, "inferred_reading", "justified", "older formats")
def an_older_row_forgets_its_payment(*_):
    return None


@_mistake(Job, "received", "justified", "second flow")
def a_task_is_not_shown_its_event(*_):
    return []


BUGS = SAFEGUARDS | MISTAKES
