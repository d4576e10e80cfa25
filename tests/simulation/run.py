"""One seed's run: a storm of faults, then calm, in which everything must come right."""

import logging
import random
import traceback
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from tests.simulation.effects import Effects
from tests.simulation.ending import SILENT, Ending, unfinished
from tests.simulation.people import People
from tests.simulation.records import Records
from tests.simulation.scheduler import HOUR, MINUTE, Scheduler, Violation, require
from tests.simulation.shop import Shop
from tests.simulation.workers import Workers
from tests.simulation.world import World

STORM = 25 * MINUTE
PATIENCE = 3 * HOUR


@dataclass(frozen=True, slots=True)
class Result:
    seed: int
    violation: Violation | None
    seen: Counter
    story: list[str]


def simulate(seed, *, tell=False):
    scheduler, violation = Scheduler(seed), None
    with _stand_ins(seed):
        try:
            _play(scheduler)
        except Violation as found:
            violation = found
        except Exception:
            violation = Violation("no bug", traceback.format_exc())
        finally:
            scheduler.stop()
    return Result(seed, violation, scheduler.seen, list(scheduler.story()) if tell else [])


def _play(scheduler):
    world = World(scheduler)
    shop = Shop(world)
    people = People(world, shop.order_ids)
    records = Records(world, shop)
    effects = Effects(world, shop, records)
    Workers(world)

    shop.open()
    people.meddle(STORM)
    scheduler.run_for(STORM)

    scheduler.log("the faults stop")
    world.weather.clear()
    scheduler.run_for(3 * MINUTE)  # the shop's last event
    while left := unfinished(world):
        require(scheduler.now < PATIENCE, SILENT, f"never finished: {', '.join(left)}")
        people.tidy_up()
        scheduler.run_for(4 * MINUTE)
    Ending(world, shop, people, records, effects).check()


@contextmanager
def _stand_ins(seed):
    """Seeds the product's chance, and spares it drawing. A document or letter names the event behind it."""
    chance = random.Random(f"product {seed}")
    replacements = {
        "random.random": chance.random,
        "random.uniform": chance.uniform,
        "secrets.token_hex": lambda size: chance.randbytes(size).hex(),
        "shared.adapters.table_stock.SKUS_PER_CHUNK": 2,
        "consumers.documents.invoice.render_invoice": lambda order, *_: order.customer_id.encode(),
        "consumers.documents.invoice.render_return_invoice": lambda *_, **__: b"return invoice",
        "consumers.documents.invoice.render_void_notice": lambda *_: b"void notice",
        "consumers.documents.shipping.render_instruction": lambda order: order.customer_id.encode(),
        "consumers.notification.letters.confirmation": lambda order, _: (
            "send-confirmation",
            order.customer_id,
        ),
        "consumers.notification.letters.correction": lambda order, *_, **__: (
            "send-correction",
            order.customer_id,
        ),
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        stack.callback(logging.disable, logging.NOTSET)
        logging.disable()
        yield
