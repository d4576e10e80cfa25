"""An order's refunds: which of them stand, and which lines their units come from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from msgspec.structs import replace

from daicho.domain.messages import operation_name
from daicho.domain.money import rounded
from daicho.domain.outcomes import first_ten
from daicho.domain.text import Money, Phrase, Series
from daicho.engine.store.rows import Fact, Status
from daicho_orders.account import names
from daicho_orders.account.readings import Reading, SeenRefund
from daicho_orders.account.records import MATCH, REFUND, Grant, Match, Request, Units, tag_of
from daicho_orders.domain.orders import Line, Order
from daicho_orders.ports.payments import RefundStatus
from daicho_orders.stored import OrderView


class CannotRefund(Exception):
    """The message names the field at fault."""


@dataclass(slots=True, eq=False)
class Refund:
    fact: Fact
    request: Request
    operation: str
    """This is the name of the operation that sees to its money."""
    tag: str
    grant: Grant | None
    is_finished: bool
    is_wanted: bool
    """It is granted, or may yet be: nobody has turned it down, and no cancellation has taken its place."""
    at_the_gateway: SeenRefund | None = None
    """This is the gateway's refund that it stands for, if Daicho did not make that for it."""
    is_credited_elsewhere: bool = False
    """Another refund has credited that money already, so this one only says which goods it was for."""
    units: list[Units] = field(default_factory=list)
    """Each names its line, unless the order's details are erased."""
    refusal: CannotRefund | None = None

    @property
    def stands(self) -> bool:
        return self.is_wanted and not self.refusal

    @property
    def awaits_its_grant(self) -> bool:
        return not self.grant and not self.fact.after_cancellation

    @property
    def is_pending(self) -> bool:
        return self.stands and self.awaits_its_grant

    @property
    def has_failed(self) -> bool:
        """Says whether the gateway's refund that it stands for has failed."""
        return self.at_the_gateway is not None and self.at_the_gateway.status is RefundStatus.FAILED

    def came_to_nothing_for(self, other: "Refund") -> bool:
        """Says whether this is a refund from the gateway's dashboard that the other need not stand for."""
        # A shop that says that it has made a refund may not know yet that it failed.
        is_over = not other.request.already_made if self.has_failed else self.is_finished
        return self.request.made_outside and self.grant is None and is_over

    @property
    def by_line(self) -> Counter[int]:
        counted: Counter[int] = Counter()
        for units in self.units:
            if units.line:
                counted[units.line] += units.quantity
        return counted

    @property
    def is_made_by_others(self) -> bool:
        return self.request.made_outside or self.request.already_made or self.at_the_gateway is not None


def refunds_of(
    order: OrderView, readings: Iterable[Reading], too_much: Mapping[str, CannotRefund]
) -> list[Refund]:
    """Returns them in the turn in which they take their share.

    Those that are granted come first, then those whose money has gone, then the earliest requests, and last
    the returns to a cancelled order. So the shares do not depend on which worker is quickest. Those whose
    instances are in `too_much` take no lines.
    """
    refunds = [_refund(order, fact) for fact in order.facts_of(REFUND)]
    _link_to_the_gateway(order, refunds, readings)
    refunds.sort(key=_turn)
    if with_goods := [refund for refund in refunds if refund.is_wanted and refund.request.goods]:
        lines = _LinesLeft(order.details) if order.details else None
        for refund in with_goods:
            refund.refusal = too_much.get(refund.fact.instance)
            if refund.refusal:
                continue
            try:
                refund.units = lines.take(refund) if lines else _units_of_an_erased_order(refund)
            except CannotRefund as refusal:
                refund.refusal = refusal
    return refunds


def units_alone(order: OrderView, refund: Refund) -> list[Units]:
    """Returns the lines that the refund would take if no other had any. Raises `CannotRefund`."""
    return _LinesLeft(order.details).take(refund) if order.details else _units_of_an_erased_order(refund)


def _turn(refund: Refund) -> int:
    if refund.grant:
        return 0
    if refund.fact.after_cancellation:
        return 4  # it is only about goods, so it has no money that could put it first
    if refund.at_the_gateway or refund.request.made_outside:
        return 1
    return 2 if refund.request.already_made else 3


def sold_lines(details: Order) -> dict[int, Line]:
    """Returns the goods and fees, which a refund can name, by their place among the order's lines."""
    return {number: line for number, line in enumerate(details.lines, 1) if line.kind in ("goods", "fee")}


def _refund(order: OrderView, fact: Fact) -> Refund:
    name = operation_name(names.REFUND_PART, fact.instance)
    operation, grant = order.operations.get(name), order.checkpoint(names.REFUND_PART, Grant, fact.instance)
    is_finished = operation is not None and operation.status is Status.DONE
    # After a cancellation there is no money left to refund, but goods can still come back.
    is_overtaken = order.reason is not None and not fact.after_cancellation
    is_wanted = grant is not None or not (is_finished or is_overtaken or fact.withdrawn_at)
    return Refund(fact, fact.data(Request), name, tag_of(fact.id), grant, is_finished, is_wanted)


def _link_to_the_gateway(order: OrderView, refunds: list[Refund], readings: Iterable[Reading]) -> None:
    seen = [refund for reading in readings for refund in reading.refunds]
    by_id, by_tag = {refund.id: refund for refund in seen}, {refund.tag: refund for refund in seen}
    matches = (fact.data(Match) for fact in order.facts_of(MATCH))
    found = {refund.fact.id: refund for refund in refunds if refund.request.made_outside}
    matched = {
        match.purpose: match.refund_id for match in matches if match.is_the_same and match.refund_id in found
    }
    own_tags = {refund.tag for refund in refunds if refund.grant}
    for refund in refunds:
        named = by_id.get(refund.fact.id) or by_id.get(matched.get(refund.operation, refund.fact.id))
        if not named and (tagged := by_tag.get(refund.tag)) and tagged.id in found:
            named = tagged  # a ledger that was lost made it for this very request
        if not named or (refund.grant and named.id != refund.fact.id and named.id not in found):
            continue
        refund.at_the_gateway = named
        finding = found.get(named.id)
        if finding is refund:
            continue
        if finding and not finding.grant and refund.is_wanted:
            finding.is_wanted = False  # the shop's own report says more
        elif finding:
            refund.is_credited_elsewhere = True
        elif named.tag in own_tags and not refund.grant:
            refund.is_wanted = False  # the shop has echoed a refund that Daicho made


def _units_of_an_erased_order(refund: Refund) -> list[Units]:
    if refund.awaits_its_grant:
        raise CannotRefund(Phrase("lines: the order's details are erased, so give only an amount"))
    return list(refund.request.units)


class _LinesLeft:
    """This keeps count of the units on each line that no refund has named yet."""

    def __init__(self, details: Order) -> None:
        self._currency = details.currency
        self._lines = sold_lines(details)
        self._left = {number: line.quantity for number, line in self._lines.items()}
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for number, line in sorted(self._lines.items(), key=lambda item: item[1].kind != "goods"):
            self._numbers[line.sku].append(number)

    def take(self, refund: Refund) -> list[Units]:
        """Takes nothing if it raises `CannotRefund`."""
        wanted = sorted(refund.request.units, key=lambda units: units.line is None)
        # Goods that were sent though they had been refunded can still come back from a cancelled order.
        can_exceed = refund.fact.after_cancellation and not any(units.line for units in wanted)
        if not refund.grant and not can_exceed:
            self._check(wanted, must_know_the_price=refund.awaits_its_grant and refund.request.amount is None)
        as_valued = Counter(dict(refund.grant.by_line)) if refund.grant and refund.grant.by_line else None
        return [part for units in wanted for part in self._take(units, as_valued)]

    def _take(self, units: Units, as_valued: Counter[int] | None) -> Iterator[Units]:
        quantity, numbers = units.quantity, self._numbers.get(units.sku, [])
        for number in sorted(numbers, key=lambda number: number != units.line):
            if taken := min(quantity, self._left[number] if as_valued is None else as_valued[number]):
                self._left[number] -= taken
                if as_valued is not None:
                    as_valued[number] -= taken
                quantity -= taken
                yield replace(units, quantity=taken, line=number)
        if quantity and numbers:
            yield replace(units, quantity=quantity, line=numbers[0])

    def _check(self, wanted: list[Units], *, must_know_the_price: bool) -> None:
        if unknown := [units.sku for units in wanted if units.sku not in self._numbers]:
            raise CannotRefund(Phrase("lines: the order has no goods or fee {skus}", skus=first_ten(unknown)))
        by_line, by_sku = Counter[int](), Counter[str]()
        for units in wanted:
            if units.line is None:
                by_sku[units.sku] += units.quantity
            elif units.line in self._numbers[units.sku]:
                by_line[units.line] += units.quantity
            else:
                problem = Phrase("lines: line {line} is not {sku}", line=units.line, sku=units.sku)
                raise CannotRefund(problem)
        left = {
            sku: {number: self._left[number] - by_line[number] for number in self._numbers[sku]}
            for sku in dict.fromkeys(units.sku for units in wanted)
        }
        if excess := [
            sku for sku, lines in left.items() if min(lines.values()) < 0 or by_sku[sku] > sum(lines.values())
        ]:
            raise CannotRefund(
                Phrase("lines: more of {skus} than was ordered and remains", skus=first_ten(excess))
            )
        for sku, quantity in by_sku.items():
            if must_know_the_price and quantity < sum(left[sku].values()):
                self._require_one_price(sku, [number for number, units in left[sku].items() if units])

    def _require_one_price(self, sku: str, numbers: list[int]) -> None:
        lines = {number: self._lines[number] for number in numbers}
        if len({_price(line) for line in lines.values()}) > 1:
            choices = (
                Phrase(
                    "line {line} ({quantity} for {money})",
                    line=number,
                    quantity=line.quantity,
                    money=Money(self._currency, rounded(line.amount, self._currency)),
                )
                for number, line in list(lines.items())[:10]
            )
            raise CannotRefund(
                Phrase(
                    "lines: {sku} was sold at more than one price, so say which line: {choices}",
                    sku=sku,
                    choices=Series(choices),
                )
            )


def _price(line: Line) -> tuple[Decimal | None, ...]:
    return line.amount / line.quantity, line.tax_rate, line.tax and line.tax / line.quantity
