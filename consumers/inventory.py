"""Holds an order's goods, and gives them back."""

from shared.domain.outcomes import Declined, Done, Outcome, Reason, Skipped, first_ten
from shared.engine.job import Job
from shared.ports.stock import Stock


def reserve(job: Job, stock: Stock) -> Outcome:
    goods = job.details.goods
    if not goods:
        return Skipped("no goods")
    if short := stock.reserve(job.reservation_key, goods):
        return Declined(Reason.OUT_OF_STOCK, first_ten(short))
    return Done(f"reserved {sum(goods.values()):,} units")


def release(job: Job, stock: Stock) -> Outcome:
    stock.release(job.reservation_key)
    return Done("released")
