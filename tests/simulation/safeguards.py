"""Each safeguard, and a patch that takes it out of the product."""

import re
from unittest.mock import patch

from consumers.billing.gateway import OrderPayment
from consumers.notification import tasks as notification
from shared.adapters.table_stock import TableStock
from shared.domain import paths
from shared.engine.job import Job
from shared.engine.store import keys
from shared.engine.store.stored_order import StoredOrder
from tests.simulation.gateway import Gateway
from tests.simulation.storage import MemoryFiles


def _around(owner, name, replacement):
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))


def _any_token_will_do(_, job, stored):
    return stored.operations.get(job.operation.name)


def _write_unconditionally(writes, stored, stamp):
    return [write._replace(condition=None) for write in writes(stored, stamp)]


def _release_only_what_is_there(release, stock, marker_key):
    return bool(stock._table.get("stock", [marker_key])) and release(stock, marker_key)


def _store_the_payment_at_the_end(_, gateway, payment):
    job = gateway._job
    job.operation_in(job.stored).checkpoint = {"gateway": gateway._name, "payment_id": payment.id}


def _one_key_for_all_attempts(once, gateway, key, request):
    return once(gateway, re.sub(r":\d+:", ":", key), request)


def _assume_not_sent(send, job, *args):
    job.operation.unsure = False
    return send(job, *args)


def _send_however_late(_, job):
    pass


def _send_without_storing(writes, stored, stamp):
    return [write for write in writes(stored, stamp) if not write.key.startswith(keys.OUTBOX)]


def _never_raise_the_number(dispatch, stored, operation, due_at=None):
    operation.dispatch = 0
    dispatch(stored, operation, due_at)


def _leave_absent_names_free(create, files, name, content):
    return content != paths.PLACEHOLDER and create(files, name, content)


_REMOVALS = {
    "token-check": (Job, "operation_in", _any_token_will_do),
    "order-etag": (StoredOrder, "writes", _write_unconditionally),
    "stock-tombstones": (TableStock, "_release", _release_only_what_is_there),
    "payment-checkpoint": (OrderPayment, "remember", _store_the_payment_at_the_end),
    "in-doubt-rule": (notification, "_send", _assume_not_sent),
    "outbox": (StoredOrder, "writes", _send_without_storing),
    "dispatch-number": (StoredOrder, "dispatch", _never_raise_the_number),
    "void-placeholder": (MemoryFiles, "create", _leave_absent_names_free),
    "attempt-key": (Gateway, "_once", _one_key_for_all_attempts),
    "lease-check": (Job, "require_lease", _send_however_late),
}
SAFEGUARDS = tuple(_REMOVALS)


def without(safeguard):
    return _around(*_REMOVALS[safeguard])
