"""Plays the Functions host: it turns triggers into the requests that Microsoft's worker runtime takes."""

import json
import os
import subprocess
import uuid
from base64 import b64decode, b64encode
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from azure.servicebus._pyamqp._encode import encode_payload
from azure.servicebus._pyamqp.message import Header, Properties
from azure.servicebus._pyamqp.message import Message as Sections

from tests.toolbox import ROOT

_SAMPLE = json.loads((ROOT / "local.settings.sample.json").read_text())["Values"]
_ENVIRONMENT = {
    "PYTHON_THREADPOOL_THREAD_COUNT": _SAMPLE["PYTHON_THREADPOOL_THREAD_COUNT"],
    "PYTHON_ENABLE_OPENTELEMETRY": "true",
    "APPLICATIONINSIGHTS_CONNECTION_STRING": "never read: the worker exports to memory",
    **{name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ},
}


class Run(NamedTuple):
    """What came of an invocation."""

    responses: list
    settlements: list
    logs: list
    spans: list
    lock_token: str | None = None

    @property
    def error(self):
        """The exception that the host would record, if any."""
        return next((it["result"]["exception"] for it in self.responses if "exception" in it["result"]), None)

    @property
    def status(self):
        return int(self._http["status_code"])

    @property
    def headers(self):
        return self._http["headers"]

    @property
    def json(self):
        return json.loads(b64decode(self._http["body"]["bytes"]))

    @property
    def _http(self):
        assert not self.error, self.error
        return self.responses[0]["return_value"]["http"]


class Host:
    def __init__(self, process):
        self._process = process
        self.runs = []
        index = self._command("index")
        assert index["result"] == {"status": "Success"}, index["result"]
        self._ids = {it["name"]: it["function_id"] for it in index["function_metadata_results"]}
        self.triggers = {
            it["name"]: next(b for b in map(json.loads, it["raw_bindings"]) if b["direction"] == "IN")
            for it in index["function_metadata_results"]
        }

    def redeploy(self, settings):
        self._command("redeploy", settings)
        self.runs = []

    def post(self, body, **headers):
        request = {"method": "POST", "url": "https://shop.example/api/orders", "headers": headers}
        return self._invoke("post_order", {"http": {**request, "body": {"bytes": _text(body)}}})

    def get(self, order_id, *, at_once=1):
        request = {"method": "GET", "url": "https://shop.example/api/orders/"}
        params = {"id": order_id} if order_id else {}
        return self._invoke("get_order", {"http": {**request, "params": params}}, at_once=at_once)

    def event(self, function, body):
        return self._invoke(function, {"json": body.decode()})

    def timer(self, function):
        return self._invoke(function, {"json": json.dumps({"IsPastDue": False})})

    def message(self, task, message_id, traceparent=None, *, lock_lost=False, **body):
        """The body is an AMQP section: `data`, `value` or `sequence`."""
        token = uuid.uuid4()
        # One at a time, because the SDK's encoder would put the delivery annotations last.
        sections = (
            Sections(header=Header(delivery_count=0)),
            Sections(delivery_annotations={b"x-opt-lock-token": token}),
            Sections(
                message_annotations={b"x-opt-sequence-number": 7},
                properties=Properties(message_id=message_id),
                application_properties={"traceparent": traceparent} if traceparent else None,
                **body,
            ),
        )
        content = token.bytes_le + b"".join(encode_payload(bytearray(), it) for it in sections)
        data = {"version": "1.0", "source": "AzureServiceBusReceivedMessage", "content": _text(content)}
        run = self._invoke(task.function_name, {"model_binding_data": data}, lock_lost=lock_lost)
        return run._replace(lock_token=str(token))

    def _invoke(self, function, data, *, at_once=1, lock_lost=False):
        request = {
            "invocation_id": str(uuid.uuid4()),
            "function_id": self._ids[function],
            "input_data": [{"name": self.triggers[function]["name"], "data": data}],
        }
        self.runs.append(Run(**self._command("invoke", [request] * at_once, lock_lost)))
        return self.runs[-1]

    def _command(self, name, *arguments):
        print(json.dumps([name, arguments]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, "The worker has stopped. Its error is on standard error."
        return json.loads(answer)


@contextmanager
def running_host(python, runtime, app):
    # Isolated, so that nothing is imported from the checkout or from the tests' own environment.
    command = [python, "-I", Path(__file__).with_name("worker.py"), runtime, app]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=app, env=_ENVIRONMENT, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield Host(process)
        finally:
            process.kill()


def _text(content):
    return b64encode(content).decode()
