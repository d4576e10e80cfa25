"""The marks of an event that comes from Event Grid's dead letters."""

from datetime import datetime

from shared.domain.fields import Count, Id, Model, Moment


class Postmark(Model):
    """What Event Grid adds to an event that it gave up on. The two schemas differ only in case."""

    dead_letter_reason: Id = "unknown"
    delivery_attempts: Count = 0
    last_delivery_outcome: Id | None = None
    publish_time: Moment | None = None
    last_delivery_attempt_time: Moment | None = None

    def __str__(self) -> str:
        facts = {
            "attempts": self.delivery_attempts,
            "last outcome": self.last_delivery_outcome,
            "published": _to_the_second(self.publish_time),
            "last attempt": _to_the_second(self.last_delivery_attempt_time),
        }
        stated = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
        return f"Event Grid gave up: {self.dead_letter_reason}" + (f" ({stated})" if stated else "")


def _to_the_second(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None
