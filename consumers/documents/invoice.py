"""What the invoice, the return invoice and the void notice say."""

from datetime import datetime
from decimal import Decimal, localcontext

from consumers.documents.layout import Document, Party
from consumers.documents.wording import WORDS
from consumers.formats import Formats, percent
from shared.domain import orders
from shared.domain.money import EXACT, Bill
from shared.domain.orders import Line, Order
from shared.domain.shop import Shop

JAPANESE_STANDARD_RATE = Decimal("0.10")


def render_invoice(order: Order, shop: Shop, issued_at: datetime) -> bytes:
    paper, bill = _Paper("invoice", order.order_id, order.currency, shop), order.bill
    kind = "qualified" if order.ship_to and order.ship_to.name else "simplified"
    paper.head(
        kind if _is_qualified(bill, shop) else None,
        "invoice_number",
        issued_on=issued_at,
        ordered_on=order.placed_at or issued_at,
    )
    paper.parties("recipient", order)
    paid = bill.total and not (order.payment and order.payment.kind == "external")
    paper.figure("amount_billed", bill, "paid" if paid else "thanks")
    paper.lines(order)
    paper.totals(bill)
    return paper.finish(issued_at)


def render_return_invoice(
    order_id: str, bill: Bill, order: Order | None, shop: Shop, *, issued_at: datetime, returned_at: datetime
) -> bytes:
    """`issued_at` is the original invoice's time. `order` is None once its details are erased."""
    paper = _Paper("return_invoice", order_id, bill.currency, shop)
    dates = {"returned_on": returned_at, "originally_issued_on": issued_at}
    if order:
        dates["originally_ordered_on"] = order.placed_at or issued_at
    paper.head("qualified_return" if _is_qualified(bill, shop) else None, "original_number", **dates)
    paper.parties("return_recipient", order)
    paper.figure("amount_returned", bill, "cancels")
    if order:
        paper.lines(order)
    else:
        paper.whole_invoice(bill)
    paper.totals(bill)
    return paper.finish(returned_at)


def render_void_notice(order_id: str, currency: str, shop: Shop, at: datetime) -> bytes:
    """For an order that was cancelled before it had an invoice."""
    paper = _Paper("void_notice", order_id, currency, shop)
    paper.head(None, "order_number", cancelled_on=at)
    paper.parties("recipient", None)
    paper.document.statement(paper.words["never_invoiced"])
    return paper.finish(at)


def _is_qualified(bill: Bill, shop: Shop) -> bool:
    """The law also asks for the rates, and for the tax in yen."""
    return bool(shop.issuer and shop.registration_number) and bill.currency == "JPY" and _has_rates(bill)


def _has_rates(bill: Bill) -> bool:
    return any(band.rate is not None for band in bill.bands)


class _Paper:
    """One document in the making. Its methods take keys of `WORDS`."""

    def __init__(self, title: str, order_id: str, currency: str, shop: Shop) -> None:
        self.order_id = order_id
        self.shop = shop
        self.formats = Formats.of(shop, currency)
        self.words = WORDS[self.formats.language]
        self.document = Document(self.words[title], order_id)

    def head(self, subtitle: str | None, number: str, **dates: datetime) -> None:
        facts = [(self.words[label], self.formats.date(moment)) for label, moment in dates.items()]
        self.document.head(
            self.words[subtitle] if subtitle else "", [(self.words[number], self.order_id), *facts]
        )

    def parties(self, label: str, order: Order | None) -> None:
        self.document.parties(self._recipient(label, order) if order else (), self._issuer())

    def figure(self, label: str, bill: Bill, note: str) -> None:
        amount = self.formats.money(bill.total)
        self.document.figure(self.words[label], amount, self.words[note].format(self.order_id))

    def lines(self, order: Order) -> None:
        money, lines = self.formats.money, order.lines
        columns = {"sku": [line.sku for line in lines]}
        descriptions = [self._description(line) for line in lines]
        if any(descriptions):
            columns["description"] = descriptions
        wide = len(columns) - 1
        if _has_rates(order.bill):
            columns["rate"] = [self._rate(line.tax_rate) for line in lines]
        columns["quantity"] = [f"{line.quantity:,}" for line in lines]
        columns["unit_price"] = [
            money(line.unit_price.copy_negate() if line.kind == "discount" else line.unit_price)
            for line in lines
        ]
        columns["amount"] = [money(line.amount) for line in lines]
        rows = list(zip(*columns.values(), strict=True))
        self.document.table([self.words[key] for key in columns], rows, wide=wide)

    def whole_invoice(self, bill: Bill) -> None:
        with localcontext(EXACT):
            amount = sum((band.amount for band in bill.bands), Decimal())
        row = (self.words["whole_invoice"].format(self.order_id), self.formats.money(amount))
        self.document.table([self.words["description"], self.words["amount"]], [row], wide=0)

    def totals(self, bill: Bill) -> None:
        with localcontext(EXACT):
            subtotal = sum((band.amount for band in bill.bands), Decimal())
            steps = {"subtotal": subtotal}
            if _has_rates(bill) and not bill.prices_include_tax:
                steps["tax"] = sum((band.tax for band in bill.bands), Decimal())
            # Each rate's amount is rounded by itself, and the total only once.
            if difference := bill.total - sum(steps.values()):
                steps["rounding"] = difference
        money = self.formats.money
        self.document.totals(
            [(self.words[key], money(amount)) for key, amount in steps.items()] if len(steps) > 1 else [],
            (self.words["total"], money(bill.total)),
            then=len(bill.bands) + 3 if _has_rates(bill) else 0,
        )
        if _has_rates(bill):
            self._tax_by_rate(bill)

    def finish(self, at: datetime) -> bytes:
        return self.document.finish(self.shop.issuer or "", self.formats.language, at)

    def _tax_by_rate(self, bill: Bill) -> None:
        words, money, included = self.words, self.formats.money, bill.prices_include_tax
        headings = ("rate", "with_tax", "included_tax") if included else ("rate", "without_tax", "tax")
        rows = [(self._band(band.rate), money(band.amount), money(band.tax)) for band in bill.bands]
        notes = [words["prices_with_tax" if included else "prices_without_tax"]]
        if any(self._is_reduced(band.rate) for band in bill.bands):
            notes.append(words["reduced"])
        self.document.breakdown([words[key] for key in headings], rows, notes)

    def _recipient(self, label: str, order: Order) -> Party:
        to, words = order.ship_to or orders.Party(), self.words
        customer = words["customer"].format(order.customer_id) if order.customer_id else None
        address = (to.address or "").splitlines()
        if to.postcode and self.formats.language == "ja":
            address.insert(0, "〒" + to.postcode.lstrip("〒 "))
        elif to.postcode:
            address.append(to.postcode)
        name = words["name"].format(to.name) if to.name else None
        # Without a name, whatever else says who the customer is takes its place.
        lines = (name, *address, order.email, customer) if name else (customer, order.email, *address)
        known = [line for line in lines if line]
        return [words[label], *known] if known else []

    def _issuer(self) -> Party:
        shop = self.shop
        if not shop.issuer:
            return []
        number = (
            self.words["registration"].format(shop.registration_number) if shop.registration_number else ""
        )
        return [self.words["issuer"], shop.issuer, *(shop.address or "").splitlines(), number]

    def _description(self, line: Line) -> str:
        text = line.description or ("" if line.kind == "goods" else self.words[line.kind])
        return f"{text} ※" if self._is_reduced(line.tax_rate) else text

    def _rate(self, rate: Decimal | None) -> str:
        return self.words["no_rate"] if rate is None else percent(rate)

    def _band(self, rate: Decimal | None) -> str:
        if rate is None:
            return self.words["no_rate"]
        return self.words["band"].format(percent(rate)) + (" ※" if self._is_reduced(rate) else "")

    def _is_reduced(self, rate: Decimal | None) -> bool:
        in_japan = self.formats.currency == "JPY" or bool(self.shop.registration_number)
        return in_japan and rate is not None and 0 < rate < JAPANESE_STANDARD_RATE
