"""Daicho on Azure Functions: the triggers, and the settling of messages. Nothing is built at import."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

import azure.functions as func
from azurefunctions.extensions.bindings.servicebus import ServiceBusMessageActions, ServiceBusReceivedMessage
from azurefunctions.extensions.bindings.servicebus.serviceBusMessageActions import SettlementError

from app import api, timers, tracing
from app.settings import Settings
from app.wiring import System
from shared.adapters.azure.amqp import message_from
from shared.adapters.queue_limits import shortened
from shared.domain.catalogue import Task
from shared.domain.events import dump_json, read_body
from shared.domain.outcomes import Failure
from shared.engine.step import DeadLetter, Verdict
from shared.telemetry import log

# Flex Consumption takes only NCRONTAB, in UTC.
_SCHEDULES = {timedelta(minutes=1): "0 * * * * *", timedelta(days=1): "0 0 3 * * *"}

app = func.FunctionApp(http_auth_level=func.AuthLevel.FUNCTION)

_building = threading.Lock()


@cache
def _deployed() -> System:
    return System.deployed(Settings.load())


def _system() -> System:
    with _building:
        return _deployed()


@contextmanager
def _invocation() -> Iterator[None]:
    """The host records any error that escapes, with its message and causes."""
    try:
        tracing.configure()
        yield
    except Exception as error:
        raise tracing.scrubbed(error) from None


def _add_step(task: Task) -> None:
    @app.function_name(task.function_name)
    @app.service_bus_queue_trigger(
        "received", connection="ServiceBus", queue_name=task.value, auto_complete_messages=False
    )
    def step(received: ServiceBusReceivedMessage, actions: ServiceBusMessageActions) -> None:
        with _invocation():
            message = message_from(received)
            with tracing.span(task.function_name, message.traceparent):
                try:
                    verdict = _system().steps.handle(task, message)
                except Exception as error:
                    # The message waits for its lock to expire. Raising would abandon it, which delivers it
                    # again at once, so a short outage would use up all its deliveries.
                    tracing.report(task.function_name, error)
                else:
                    _settle(task, received, verdict, actions)


def _settle(
    task: Task, received: ServiceBusReceivedMessage, verdict: Verdict, actions: ServiceBusMessageActions
) -> None:
    try:
        if isinstance(verdict, DeadLetter):
            actions.deadletter(received, shortened(verdict.reason), shortened(verdict.description))
        else:
            actions.complete(received)
    except SettlementError:
        # The ledger has the outcome, so the next delivery is only acknowledged.
        log.warning("%s: handled but not settled, so it will be delivered again", task)


# Annotated `str`, an event arrives as its JSON. The library's event classes refuse a time with an offset,
# leave data_base64 undecoded and turn amounts into floats.
@app.event_grid_trigger("event")
def intake(event: str) -> None:
    with _invocation():
        system = _system()
        for item in read_body(event.encode(), system.settings.conventions):
            parent = item.envelope.traceparent if item.envelope else None
            with tracing.span("intake", parent) as traceparent:
                system.intake.accept(api.traced(item, traceparent))


@app.event_grid_trigger("event")
def audit(event: str) -> None:
    body = event.encode()
    with _invocation(), tracing.span("audit", tracing.traceparent_in(body)):
        _system().audit.record(body)


@app.route("orders", methods=["POST"], trigger_arg_name="request")
def post_order(request: func.HttpRequest) -> func.HttpResponse:
    body = request.get_body()
    parent = request.headers.get("traceparent") or tracing.traceparent_in(body)
    with _invocation(), tracing.span("intake", parent) as traceparent:
        return _respond("post_order", lambda system: api.post_orders(system, body, traceparent))


# An id may hold a slash. Azure's front end decodes %2F before routing, and a local host never does.
@app.route("orders/{*id}", methods=["GET"], trigger_arg_name="request")
def get_order(request: func.HttpRequest) -> func.HttpResponse:
    order_id = request.route_params.get("id", "").replace("%2F", "/").replace("%2f", "/")
    with _invocation():
        return _respond("get_order", lambda system: api.get_order(system, order_id))


def _respond(name: str, answer: Callable[[System], api.Reply]) -> func.HttpResponse:
    headers = {"Content-Type": "application/json"}
    try:
        status, body = answer(_system())
    except Failure as failure:
        tracing.report(name, failure)
        status, body = api.unavailable(failure)
        headers |= api.RETRY_LATER
    return func.HttpResponse(dump_json(body), status_code=status.value, headers=headers)


def _add_timer(run: Callable[[System], None], interval: timedelta) -> None:
    # The monitor makes up for a run that was missed, which matters only if the next is far off.
    @app.function_name(run.__name__)
    @app.timer_trigger("timer", _SCHEDULES[interval], use_monitor=interval > timers.MINUTE)
    def tick(timer: func.TimerRequest) -> None:
        with _invocation(), tracing.span(run.__name__):
            run(_system())


for _task in Task:
    _add_step(_task)
for _run, _interval in timers.TIMERS.items():
    _add_timer(_run, _interval)
