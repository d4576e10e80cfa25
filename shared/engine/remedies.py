"""What a person can do about an entry. The actions, the dry run and the console all ask here."""

from enum import StrEnum

from shared.domain.catalogue import CATALOGUE, UNDOES, Task
from shared.domain.outcomes import EXPIRED, NEEDS_APPROVAL, Kind
from shared.engine.store.rows import CANCEL, INTAKE, OUTBOX, Entry


class Action(StrEnum):
    REPLAY = "replay"
    DISCARD = "discard"
    RESOLVE = "resolve"
    APPROVE = "approve"


def failed_task(entry: Entry) -> Task | None:
    """The task whose operation the entry holds up. None if it is about an input or an outbox row."""
    return (
        Task(entry.task)
        if entry.subject.partition(":")[0] == entry.task and entry.task in CATALOGUE
        else None
    )


def remedies(entry: Entry) -> tuple[Action, ...]:
    """The actions that apply, the usual one first."""
    if entry.closed or entry.replaying:
        return ()
    if entry.cause == NEEDS_APPROVAL:
        return (Action.APPROVE, Action.DISCARD if entry.task == CANCEL else Action.RESOLVE)
    task = failed_task(entry)
    if task is None:
        replayable = entry.task == OUTBOX or (entry.task == INTAKE and entry.cause == EXPIRED)
        return (Action.REPLAY, Action.DISCARD) if replayable else (Action.DISCARD,)
    if entry.kind is Kind.IN_DOUBT or (entry.kind is Kind.DECISION and entry.cause != EXPIRED):
        return (Action.RESOLVE,)
    if task in UNDOES and not CATALOGUE[task].skippable:
        return (Action.REPLAY, Action.RESOLVE)
    return (Action.REPLAY, Action.DISCARD)


def advice(entry: Entry) -> str:
    """What to do about the entry, in a sentence."""
    if entry.closed:
        return f"It is closed ({entry.closed.how})."
    if entry.replaying:
        return "It is being replayed."
    match remedies(entry), entry.kind:
        case (Action.APPROVE, *_), _:
            return "Someone other than the requester must approve it."
        case (Action.RESOLVE,), Kind.IN_DOUBT:
            return "Look in the mail relay's log, then resolve it as sent or as not sent."
        case (Action.RESOLVE,), _:
            return "Refund the customer by hand if they paid, then resolve it with the reference."
        case (Action.DISCARD,), Kind.INVALID if entry.task == INTAKE:
            return "Send it again, corrected, or discard it."
        case (Action.DISCARD,), _:
            return "It cannot be replayed. See to it in the shop if need be, then discard it."
        case _, Kind.DECISION:
            return "Replay it if it should still go ahead, or discard it."
        case (_, Action.RESOLVE), _:
            return "Mend the cause and replay it, or do it by hand and resolve it with the reference."
        case _:
            return "Mend the cause, then replay it."
