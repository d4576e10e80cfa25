"""Runs Microsoft's worker runtime in the app's own environment: `worker.py RUNTIME APP`.

It obeys `host.py`, a line of JSON at a time. Only the credential and the Azure Monitor exporter are replaced.
"""

# ruff: noqa: E402
import asyncio
import json
import logging
import os
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

RUNTIME, APP = sys.argv[1:]
sys.path[:0] = [APP, RUNTIME, f"{RUNTIME}/tests"]

import azure.monitor.opentelemetry
import azure_functions_runtime as runtime
import grpc
import protos
from azurefunctions.extensions.bindings.protos import settlement_pb2_grpc
from google.protobuf import empty_pb2, json_format
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


class Settlement(settlement_pb2_grpc.SettlementServicer):
    """The host's side of the settlement extension."""

    def __init__(self):
        self.calls = []
        self.lock_lost = False

    def Complete(self, request, context):
        return self._note("complete", request, context)

    def Abandon(self, request, context):
        return self._note("abandon", request, context)

    def Deadletter(self, request, context):
        return self._note("deadletter", request, context)

    def _note(self, action, request, context):
        if self.lock_lost:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "MessageLockLost")
        self.calls.append({"action": action, **json_format.MessageToDict(request)})
        return empty_pb2.Empty()


class Logs(logging.Handler):
    """Everything that the worker would pass to the host."""

    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        trace_id = trace.format_trace_id(trace.get_current_span().get_span_context().trace_id)
        facts = {"logger": record.name, "level": record.levelname, "trace": trace_id}
        self.records.append({**facts, "text": self.format(record), "all": repr(vars(record))})


class Worker:
    def __init__(self):
        self.settlement, self.logs, self.spans = Settlement(), Logs(), InMemorySpanExporter()
        self.server = grpc.server(ThreadPoolExecutor())
        settlement_pb2_grpc.add_SettlementServicer_to_server(self.settlement, self.server)
        port = self.server.add_insecure_port("127.0.0.1:0")
        self.server.start()
        sys.argv[1:] = f"--host 127.0.0.1 --port {port} --functions-grpc-max-message-length 4000000".split()
        logging.basicConfig(level=logging.INFO, handlers=[self.logs])
        azure.monitor.opentelemetry.configure_azure_monitor = self._export_to_memory
        self.settings = {}
        runtime.start_threadpool_executor()

    async def index(self):
        started = await _ask("worker_init_request", {"function_app_directory": APP})
        from shared.adapters.azure import credentials

        fakes = runpy.run_path(Path(__file__).parents[1] / "azure/credential.py")
        credentials.credential = fakes["FakeCredential"]
        return await _ask("functions_metadata_request", {}) | {"result": started["result"]}

    async def redeploy(self, settings):
        """Much quicker than a new process for each test."""
        deployed = sys.modules["function_app"]._deployed
        if deployed.cache_info().currsize:
            deployed().adapters.close()
        deployed.cache_clear()
        for name in self.settings:
            del os.environ[name]
        os.environ.update(settings)
        self.settings = settings

    async def invoke(self, requests, lock_lost):
        self.settlement.calls, self.settlement.lock_lost, self.logs.records = [], lock_lost, []
        self.spans.clear()
        responses = await asyncio.gather(*(_ask("invocation_request", it) for it in requests))
        return {
            "responses": responses,
            "settlements": self.settlement.calls,
            "logs": self.logs.records,
            "spans": [json.loads(span.to_json()) for span in self.spans.get_finished_spans()],
        }

    def _export_to_memory(self, **_):
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(self.spans))
        trace.set_tracer_provider(provider)


async def _ask(name, fields):
    message = json_format.ParseDict({name: fields}, protos.StreamingMessage())
    request = SimpleNamespace(request=message, properties={"protos": protos, "host": "127.0.0.1"})
    response = await getattr(runtime, name)(request)
    return json_format.MessageToDict(response, preserving_proto_field_name=True)


async def main():
    answers, sys.stdout = sys.stdout, sys.stderr
    worker = Worker()
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(json.dumps(await getattr(worker, name)(*arguments)), file=answers, flush=True)


asyncio.run(main())
