"""Everything outside the product's processes, set up as the seed says."""

from datetime import timedelta
from decimal import Decimal

from app.settings import Settings
from app.wiring import System
from shared.ports import TABLES
from tests.simulation.brokers import EventGrid, ServiceBus
from tests.simulation.faults import Line, Weather
from tests.simulation.ports import DirectAdapters, RemoteAdapters
from tests.simulation.providers import Gateway, MailRelay
from tests.simulation.storage import MemoryFiles, MemoryTable

SHARDS = 2
REFUND_LIMIT = Decimal(20)


class World:
    def __init__(self, scheduler):
        self.scheduler = scheduler
        choose = scheduler.random.choice
        # Limits are low and clocks short, so that a run of a few orders reaches them.
        self.settings = Settings(
            retry_attempts=choose((1, 2, 3, 12)),
            retry_delay=timedelta(seconds=choose((2, 20))),
            overdue=timedelta(minutes=choose((2, 15))),
            expiry=timedelta(minutes=choose((6, 15, 24 * 60))),
            breaker_threshold=choose((1, 2, 10)),
            refund_approval_above={"GBP": REFUND_LIMIT},
        )
        self.page_size = choose((2, 5, 1000, 1000))
        self.weather = weather = Weather(scheduler)
        self.tables = {name: MemoryTable() for name in TABLES}
        self.files = MemoryFiles()
        self.bus = ServiceBus(scheduler, weather)
        self.grid = EventGrid(scheduler, weather, self.files)
        self.gateway = Gateway(scheduler, weather)
        self.relay = MailRelay()
        self.direct = System(self.settings, DirectAdapters(self), SHARDS)

    def start_process(self, frailty=1):
        """The real system, with a clock, a breaker and a pause cache of its own.

        `frailty` multiplies the rate at which its calls fail.
        """
        return System(
            self.settings, RemoteAdapters(self, Line(self.scheduler, self.weather, frailty)), SHARDS
        )
