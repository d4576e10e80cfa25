"""Puts the system together from its settings. Each part is built, and its library imported, on first use."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from app.adapters import Adapters
from app.settings import BROKERS, PROVIDERS, SettingError, Settings, variable
from shared.domain.catalogue import Task
from shared.engine.actor import Actor
from shared.engine.audit import AuditTrail
from shared.engine.control import DEPLOYMENT, WORKED_WITH, Control, Deployment
from shared.engine.erasure import Eraser
from shared.engine.outbox import Outbox
from shared.engine.overview import Overview, overview
from shared.engine.pauses import Pauses
from shared.engine.quarantine import Quarantine
from shared.engine.store.keys import SHARDS
from shared.engine.store.ledger import Ledger

if TYPE_CHECKING:
    from app.collector import Collector
    from consumers.audit import Audit
    from consumers.intake.intake import Intake
    from shared.engine.actions import Operator
    from shared.engine.job import Effect
    from shared.engine.step import Steps


class System:
    def __init__(self, settings: Settings, adapters: Adapters | None = None, shards: int = SHARDS) -> None:
        self.settings = settings
        self.adapters = adapters = adapters or Adapters(settings)
        self.clock = adapters.clock
        table = adapters.table("ledger")
        self.ledger = Ledger(table, Outbox(table, adapters), self.clock, settings.policy, shards)
        self.control = Control(adapters.table("control"))
        self.pauses = Pauses(self.control, self.clock)

    @classmethod
    def deployed(cls, settings: Settings) -> System:
        """The function app's system, which has no embedded part."""
        settings.require_production()
        system = cls(settings)
        system.control.put(DEPLOYMENT, Deployment(settings=settings.given(*BROKERS, *PROVIDERS)))
        return system

    def lacks(self, *names: str) -> list[str]:
        """Those of the settings that this ledger is worked with, and this process does not have."""
        real = self._real_parts
        return [name for name in names if name in real and not getattr(self.settings, name)]

    def require(self, *names: str) -> None:
        """Keeps a half-configured shell from, say, refunding a Stripe payment in the sandbox."""
        if missing := ", ".join(map(variable, self.lacks(*names))):
            raise SettingError(
                f"This ledger is worked with real parts, and no embedded one may stand in. Set {missing}."
            )

    def begin_work(self) -> None:
        """From now on, every other worker needs the providers that this one has."""
        self.require(*BROKERS, *PROVIDERS)
        real = self.settings.given(*PROVIDERS)
        if not set(real) <= set(self._real_parts):
            self.control.put(WORKED_WITH, Deployment(settings=real))

    @property
    def _real_parts(self) -> tuple[str, ...]:
        """A function app has the last word, so that a deployment can give up a provider."""
        known = self.control.get(DEPLOYMENT, Deployment) or self.control.get(WORKED_WITH, Deployment)
        return known.settings if known else ()

    def overview(self) -> Overview:
        return overview(self.ledger, self.control, self.pauses)

    def operator(self, by: Actor) -> Operator:
        from shared.engine.actions import Operator

        return Operator(self.ledger, self.control, self.pauses, self.quarantine, by)

    @cached_property
    def quarantine(self) -> Quarantine:
        return Quarantine(self.adapters.files)

    @cached_property
    def trail(self) -> AuditTrail:
        return AuditTrail(self.adapters.table("audit"))

    @cached_property
    def eraser(self) -> Eraser:
        return Eraser(self.ledger, self.adapters.files, self.adapters.mail_folder)

    @cached_property
    def intake(self) -> Intake:
        from consumers.intake.intake import Intake

        elsewhere = self.lacks(*PROVIDERS)
        sandbox = not self.settings.stripe_key and "stripe_key" not in elsewhere
        own_stock = None if "stock_url" in elsewhere else self.adapters.own_stock
        return Intake(self.ledger, self.control, self.quarantine, own_stock, sandbox=sandbox)

    @cached_property
    def audit(self) -> Audit:
        from consumers.audit import Audit

        return Audit(self.ledger, self.trail, self.quarantine)

    @cached_property
    def effects(self) -> dict[Task, Effect]:
        from consumers import inventory
        from consumers.billing import tasks as billing
        from consumers.documents import tasks as documents
        from consumers.notification import tasks as notification

        adapters, shop, limits = self.adapters, self.settings.shop, self.ledger.policy.refund_approval_above
        return {
            Task.RESERVE_STOCK: lambda job: inventory.reserve(job, adapters.stock),
            Task.CHARGE_PAYMENT: lambda job: billing.charge(job, adapters.payments),
            Task.ISSUE_DOCUMENTS: lambda job: documents.issue(job, adapters.files, shop),
            Task.SEND_CONFIRMATION: lambda job: notification.confirm(
                job, adapters.mail, adapters.files, shop
            ),
            Task.VOID_DOCUMENTS: lambda job: documents.void(job, adapters.files, shop),
            Task.RELEASE_STOCK: lambda job: inventory.release(job, adapters.stock),
            Task.REFUND_PAYMENT: lambda job: billing.refund(job, adapters.payments, limits),
            Task.SEND_CORRECTION: lambda job: notification.correct(job, adapters.mail, adapters.files, shop),
        }

    @cached_property
    def steps(self) -> Steps:
        from shared.engine.step import Steps

        return Steps(self.ledger, self.pauses, self.quarantine, self.effects, self.adapters.presence)

    @cached_property
    def collector(self) -> Collector:
        from app.collector import Collector

        adapters, conventions = self.adapters, self.settings.conventions
        return Collector(
            self.ledger, adapters.queues, adapters.files, self.steps, self.intake, self.audit, conventions
        )
