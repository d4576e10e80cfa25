"""The rows of a report's tables. A row is a case or, in a large incident, a group of like cases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from typing import TypeVar

from consumers.flow import FLOW
from ops.report import wording
from ops.report.cases import Case
from ops.report.incident import MOST_LISTED, Incident
from ops.report.markdown import Markdown, Writer, code
from shared.domain.outcomes import Action, Kind
from shared.engine.remedies import remedies
from shared.engine.store.rows import CANCEL, INTAKE, OUTBOX, Note

T = TypeVar("T")
Rows = Iterator[list[object]]

# The consumer, functions and topic of what is no task of the flow.
_ELSEWHERE = {
    INTAKE: ("intake", ["intake", "post_order"], "inbound"),
    CANCEL: ("intake", ["intake", "post_order", "sweep"], "inbound"),
    OUTBOX: ("outbox", ["relay"], "outbound"),
    "audit": ("audit", ["audit"], "outbound"),
}


class Tables:
    def __init__(self, incident: Incident, writer: Writer) -> None:
        self._incident = incident
        self._show = writer.show
        self._words = writer.words

    def groups(self) -> Rows:
        words = self._words
        for number, cases in enumerate(self._incident.groups, 1):
            case = cases[0]
            cause = case.cause and words.cause(case.cause)
            route, still_open = words(*wording.ROUTES[case.route]), sum(not it.ended for it in cases)
            yield [f"G{number}", words.task(case.task), cause, route, len(cases), still_open]

    def events(self) -> Rows:
        for label, cases in self._listed():
            first = cases[0].origin
            types = self._tally((it.origin.event_type for it in cases if it.origin), len(cases))
            ids = [first and first.event_id, first and first.correlation_id, cases[0].business_key]
            yield [label, types, *ids]

    def times(self) -> Rows:
        moments = ("published_at", "received_at", "started_at", "failed_at")
        for label, cases in self._listed():
            ended = [span] if (span := self._span(case.ended for case in cases)) else []
            still_open = self._tally(
                (wording.ending(self._words, "open") for it in cases if not it.ended), len(cases)
            )
            yield [
                label,
                *(self._span(getattr(case, it) for case in cases) for it in moments),
                [*ended, *still_open],
            ]

    def places(self) -> Rows:
        for cases in _by(self._incident.cases, lambda case: case.task):
            task = cases[0].task
            spec = FLOW.tasks.get(task)
            consumer, functions, topic = (
                (spec.owner, [spec.function_name], "outbound")
                if spec
                else _ELSEWHERE.get(task, _ELSEWHERE[INTAKE])
            )
            names = [code(consumer), list(map(code, functions)), spec and code(task), code(topic)]
            yield [self._words.task(task), *names, len(cases)]

    def retries(self) -> Rows:
        for label, cases in self._listed():
            counts = (
                sum(getattr(it, name) for it in cases) for name in ("attempts", "failed_attempts", "retries")
            )
            yield [label, *counts, max(filter(None, (it.last_attempt_at for it in cases)), default=None)]

    def limits(self) -> Rows:
        policy, tasks = self._incident.settings.policy, {case.task for case in self._incident.cases}
        for task in (task for task in FLOW.tasks if task in tasks):
            retry, expiry = policy.retry[task], policy.expiry if FLOW.moves_forward(task) else None
            yield [
                self._words.task(task),
                retry.attempts,
                retry.window,
                expiry or self._words("none", "なし"),
            ]

    def dead_letters(self) -> Rows:
        words = self._words
        for label, cases in self._listed():
            case = cases[0]
            opened = self._span(it.entry.opened_at for it in cases if it.entry)
            kind = case.kind and words.kind(case.kind)
            yield [label, words(*wording.ROUTES[case.route]), opened, kind, case.reason]

    def corrections(self) -> Rows:
        words = self._words
        for label, cases in self._listed():
            if not (cases := [case for case in cases if not case.ended]):
                continue
            accepted = [case.stored for case in cases if case.stored.row.order]
            done = (
                words(*name) for task, name in wording.EFFECTS.items() for it in accepted if it.stands(task)
            )
            steps = self._tally(map(self._next_step, cases), len(cases))
            replayable = sum(bool(it.entry and Action.REPLAY in remedies(it.entry)) for it in cases)
            yield [label, len(cases), self._tally(done, len(cases)), replayable, steps]

    def findings(self) -> Rows:
        words = self._words
        for it in self._incident.findings:
            store = words(*wording.STORES[it.system])
            yield [it.order_id, store, words(*wording.INVARIANTS[it.invariant]), it.problem]

    def replays(self) -> Rows:
        replays = [(note, case) for case in self._incident.cases for note in case.replays]
        for batch in _by(sorted(replays, key=lambda it: it[0].at), lambda it: _batch(it[0])):
            results = (self._result(case, note) for note, case in batch)
            yield [*self._signed([note for note, _ in batch]), self._tally(results, len(batch))]

    def other_actions(self) -> Rows:
        notes = (it for it in self._incident.actions if it.what not in (Action.REPLAY, Action.RESOLVE))
        for batch in _by(notes, _batch):
            note = batch[0]
            yield [
                *self._signed(batch),
                self._words.action(note.what),
                note.task and self._words.task(note.task),
            ]

    def manual_steps(self) -> Rows:
        for note in (it for it in self._incident.actions if it.what == Action.RESOLVE):
            found = {"sent": "送信済みと確認", "not sent": "未送信と確認"}.get(note.detail or "")
            evidence = (
                self._words(note.detail or "", found) if found else wording.without_addresses(note.detail)
            )
            yield [*self._signed([note]), note.task and self._words.task(note.task), evidence]

    def undos(self) -> Rows:
        words, large = self._words, self._incident.is_large
        for undos in _by(self._incident.undos, lambda it: it.operation.task if large else id(it)):
            operations, first = [undo.operation for undo in undos], undos[0]
            results = (
                words("nothing to do", "対応不要")
                if it.completed_at and not it.took_effect
                else words.status(it.status)
                for it in operations
            )
            yield [
                len(undos) if large else first.order_id,
                words.task(first.operation.task),
                self._tally(results, len(undos)),
                self._span(it.completed_at for it in operations),
                code(FLOW.tasks[first.operation.task].event) if first.operation.completed_at else None,
                first.event_id,
            ]

    def cancel_reasons(self) -> list[str]:
        reasons = [it.order.reason for it in self._incident.stored_orders if it.row.order]
        return self._tally((self._words.cancel_reason(it) for it in reasons if it), sum(map(bool, reasons)))

    def causes(self) -> list[list[str]]:
        found = dict.fromkeys((cases[0].task, cases[0].cause) for cases in self._incident.groups)
        return [[self._words.task(task), self._words.cause(cause)] for task, cause in found if cause]

    def _listed(self) -> Iterator[tuple[str, list[Case]]]:
        incident, words = self._incident, self._words
        if incident.is_large:
            yield from ((f"G{number}", cases) for number, cases in enumerate(incident.groups, 1))
            return
        per_order = Counter(case.order_id for case in incident.cases)
        for case in incident.cases:
            label = case.order_id or words("entry ", "障害 ID ") + (case.entry.id if case.entry else "")
            task = words.task(case.task)
            several = case.order_id and per_order[case.order_id] > 1
            yield label + words(f" ({task})", f"（{task}）") if several else label, [case]

    def _next_step(self, case: Case) -> str:
        words, actions = self._words, remedies(case.entry) if case.entry else ()
        if actions and case.task == INTAKE and case.kind is Kind.INVALID:
            return words("send again corrected, or discard", "訂正して再送、または破棄")
        if actions:
            return words(" or ", "または").join(map(words.action, actions))
        if any(stop.task == case.task and not stop.ended for stop in self._incident.stops):
            return words("waits for the pause to end", "一時停止の解除待ち")
        return words("none: it is under way", "不要（処理中）")

    def _result(self, case: Case, replay: Note) -> str:
        """A task can succeed and its order still be cancelled, as when the stock has run out meanwhile."""
        words, result, order = self._words, case.result_of(replay), case.stored.row.order
        if result != "succeeded" or not order:
            return wording.ending(words, result)
        state = words.state(order.state)
        return words(f"succeeded and now {state}", f"成功（注文は{state}）")

    def _signed(self, notes: list[Note]) -> list[object]:
        note = notes[0]
        orders = list(dict.fromkeys(it.order_id for it in notes if it.order_id))
        which = orders if len(orders) <= 3 else self._words(f"{len(orders):,} orders", f"{len(orders):,}件")
        actor, reason = wording.signature(self._words, note)
        return [self._span(it.at for it in notes), actor, which, reason, note.ticket]

    def _span(self, moments: Iterable[datetime | None]) -> Markdown | None:
        if not (known := list(filter(None, moments))):
            return None
        first, last = self._show(min(known)), self._show(max(known))
        last_time = last.removeprefix(first.partition(" ")[0]).strip()
        return first if first == last else Markdown(f"{first} {self._words('to', '〜')} {last_time}")

    def _tally(self, names: Iterable[str], of: int) -> list[str]:
        counts = Counter(names).most_common(MOST_LISTED)
        return [it if of == 1 else self._words(f"{it} ({n:,})", f"{it} {n:,}件") for it, n in counts]


def _batch(note: Note) -> Hashable:
    """What the notes of one bulk action share. A pause is an action of its own, however like the last."""
    apart = bool(note.entry_id or note.order_id) or note.at
    return note.what, note.task, note.actor, note.reason, note.ticket, apart


def _by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
