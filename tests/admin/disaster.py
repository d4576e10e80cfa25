"""A shop that exports, carries on, loses some of what it has, and follows docs/backup.md."""

from io import BytesIO
from zipfile import ZipFile

from ops.backup.archive import Archive, Writer
from ops.backup.export import export_to
from ops.backup.restore import restore
from ops.reconcile import reconcile
from shared.adapters.embedded.files import FolderFiles
from shared.adapters.embedded.table import SqliteTable
from shared.engine.actor import Actor
from shared.engine.restored import MOVED_ON
from shared.ports import Write
from tests.harness import Crash, an_event, an_order

BY = Actor("operator-1", "testing")

NOTHING, ROWS, LEDGER, TABLES, STORAGE = "nothing", "rows", "ledger", "tables", "storage"
"""What is lost: each order's rows are damaged; the ledger's table; every table; the files too."""


TO = {"name": "Hanako Yamada", "address": "1 Sample Road"}


def mugs(quantity, order_id="A-1", **fields):
    line = {"sku": "MUG", "quantity": quantity, "unit_price": "4.50"}
    return an_order(order_id, lines=[line], ship_to=TO, **fields)


def a_refund(refund_id, amount):
    return an_event("RefundRequested", {"order_id": "A-1", "refund_id": refund_id, "amount": amount})


def a_shipment(order_id="A-1"):
    return an_event("OrderShipped", {"order_id": order_id, "shipment_id": "S-1"})


def dying_after(monkeypatch):
    """Returns a list whose one number counts commits and new files down. The one that reaches 0 crashes."""
    left = [0]

    def dying(write):
        def counted(*arguments):
            left[0] -= 1
            if left[0] == 0:
                raise Crash
            return write(*arguments)

        return counted

    monkeypatch.setattr(SqliteTable, "commit", dying(SqliteTable.commit))
    monkeypatch.setattr(FolderFiles, "create", dying(FolderFiles.create))
    return left


class Disaster:
    """The gateway, and the relay if there is one, outlive everything."""

    def __init__(self, make_shop, loss):
        self._make_shop, self.loss = make_shop, loss
        self.shop = make_shop()
        self.sent, self.relay = [], None

    def use(self, relay):
        self.relay, self.shop.adapters.mail = relay, relay.adapter()

    def send(self, *inputs):
        self.sent += inputs
        self.shop.clock.advance(seconds=1)
        return self.shop.submit(*inputs)

    def export(self):
        self._zip, self.sent = BytesIO(), []
        with ZipFile(self._zip, "w") as zipped:
            export_to(self.shop.system, Writer(zipped))
        self.shop.clock.advance(seconds=1)

    def strike(self):
        old = self.shop
        if self.loss in (ROWS, LEDGER):
            for row in list(old.ledger.table.everything()):
                if self.loss == LEDGER or row.key.startswith("order|"):
                    old.ledger.table.commit(
                        row.partition, [Write(row.key, "?" if self.loss == ROWS else None)]
                    )
        elif self.loss != NOTHING:
            self.shop = new = self._make_shop(stock={})
            new.clock.sleep((old.clock.now() - new.clock.now()).total_seconds())
            new.adapters.payments = old.adapters.payments
            if self.loss == TABLES:
                new.adapters.replace(files=old.adapters.files, home_files=old.adapters.home_files)
            if self.relay:
                self.use(self.relay)
        for task in self.shop.system.flow.tasks:
            self.shop.operator().pause(task)

    def restore(self, **how):
        return restore(self.shop.system, Archive(ZipFile(self._zip)), BY, replace=True, **how)

    def resume(self):
        for task in self.shop.system.flow.tasks:
            self.shop.operator().resume(task)
        self.shop.wait(seconds=10)

    def recover(self, resend=None):
        """Up to where a person looks at the register. Nothing outside may have changed by then."""
        before = self.effects()
        self.strike()
        summary = self.restore()
        for it in self.sent if resend is None else resend:
            self.shop.submit(it)
        self.resume()
        after = self.effects()
        assert after[:2] == before[:2]
        assert after[2] <= before[2]
        return summary

    def let_go(self):
        for entry in self.shop.entries(cause=MOVED_ON):
            self.shop.operator().replay(entry)
        self.shop.wait(seconds=10)

    def effects(self):
        files = {name for folder in ("invoices", "shipping", "mail") for name in self.shop.files(folder)}
        return self.shop.payments(), len(self.relay.messages) if self.relay else 0, files

    def causes(self):
        return sorted(it.cause for it in self.shop.entries())

    def findings(self):
        return [it.problem for it in reconcile(self.shop.system).findings]
