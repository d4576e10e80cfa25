"""Sends what crashes and broker outages left in the outbox."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from shared.domain.outcomes import Failure
from shared.ledger import keys
from shared.ledger.folio import Folio
from shared.ledger.patrol import Patrol
from shared.ledger.rows import OUTBOX, Parcel, dump, load
from shared.ledger.store import Ledger
from shared.ports import Conflict, Row, Write

GRACE = timedelta(seconds=20)
"""A younger row is most likely being sent by the worker that wrote it."""


def relay(ledger: Ledger, patrol: Patrol, grace: timedelta = GRACE) -> None:
    for row in patrol.rows(keys.OUTBOX):
        parcel = load(row.body, Parcel)
        age = ledger.clock.now() - parcel.created_at
        if age < grace:
            continue
        try:
            ledger.outbox.send(parcel)
        except Failure as failure:
            parcel.attempts, parcel.last_error = parcel.attempts + 1, str(failure)
            if age >= ledger.policy.overdue and not parcel.reported:
                ledger.change(parcel.order_id, partial(_report, ledger, row, parcel, failure))
            else:
                _write(ledger, row, dump(parcel))
        else:
            if parcel.reported:
                ledger.change(parcel.order_id, partial(Folio.close_entry, subject=row.key, how="succeeded"))
            _write(ledger, row, None)


def _report(ledger: Ledger, row: Row, parcel: Parcel, failure: Failure, folio: Folio) -> None:
    if ledger.table.get(row.partition, [row.key]).get(row.key) != row:
        return
    parcel.reported = True
    folio.extra[row.key] = Write(row.key, dump(parcel), row.etag)
    what = parcel.event.type if parcel.event else "a task message"
    origin = folio.order.origin
    entry = folio.open_entry(
        row.key,
        OUTBOX,
        failure.kind,
        failure.cause,
        f"{what} cannot be sent: {failure}",
        origin,
        parcel.attempts,
    )
    entry.first_failed_at = parcel.created_at


def _write(ledger: Ledger, row: Row, body: str | None) -> None:
    with suppress(Conflict):  # another relay has dealt with it
        ledger.table.commit(row.partition, [Write(row.key, body, row.etag)])
