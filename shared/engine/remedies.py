"""What a person can do about an entry. The actions, the dry run and the console all ask here."""

from shared.domain.outcomes import NEEDS_APPROVAL, REFUND_BY_HAND, Action, Kind
from shared.engine.store.rows import INTAKE, LEDGER, Entry


def remedies(entry: Entry) -> tuple[Action, ...]:
    """The actions that apply, the usual one first."""
    return () if entry.closed or entry.replaying else entry.actions


def advice(entry: Entry) -> str:
    """What to do about the entry, in a sentence."""
    if entry.closed:
        return f"It is closed ({entry.closed.how})."
    if entry.replaying:
        return "It is being replayed."
    match entry.actions, entry.kind:
        case (Action.APPROVE, *_), _ if entry.cause == NEEDS_APPROVAL:
            return "Someone other than the requester must approve it."
        case (Action.APPROVE, *_), _:
            return "Approve it if it should go ahead, or discard it."
        case (Action.RESOLVE,), Kind.IN_DOUBT:
            return "Look in the mail relay's log, then resolve it as sent or as not sent."
        case (Action.RESOLVE,), _ if entry.cause == REFUND_BY_HAND:
            return "Refund the customer by hand if they paid, then resolve it with the reference."
        case (Action.RESOLVE, *_), _:
            return "See to it by hand, then resolve it with the reference."
        case (Action.DISCARD,), _ if entry.task == LEDGER:
            return "Deploy the release that wrote it, or restore an export. Other orders go on."
        case (Action.DISCARD,), Kind.INVALID if entry.task == INTAKE:
            return "Send it again, corrected, or discard it."
        case (Action.DISCARD,), _:
            return "It cannot be replayed. See to it in the shop if need be, then discard it."
        case _, Kind.DECISION:
            return "Replay it if it should still go ahead, or discard it."
        case (_, Action.RESOLVE, *_), _:
            return "Mend the cause and replay it, or do it by hand and resolve it with the reference."
        case _:
            return "Mend the cause, then replay it."
