"""Runs inside the worker, and keeps all that leaves it: settlements, logs for the host, and telemetry."""

import json
import logging
import sys
from concurrent.futures import ThreadPoolExecutor

import azure.monitor.opentelemetry
import grpc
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
        self.refusal = None

    def Complete(self, request, context):
        return self._note("complete", request, context)

    def Abandon(self, request, context):
        return self._note("abandon", request, context)

    def Deadletter(self, request, context):
        return self._note("deadletter", request, context)

    def _note(self, action, request, context):
        if self.refusal:
            context.abort(grpc.StatusCode[self.refusal], "refused")
        self.calls.append({"action": action, **json_format.MessageToDict(request)})
        return empty_pb2.Empty()


class Logs(logging.Handler):
    def __init__(self, records, destination):
        super().__init__()
        self._records, self._destination = records, destination

    def emit(self, record):
        self._records.append(
            {
                "to": self._destination,
                "logger": record.name,
                "level": record.levelname,
                "trace": trace.format_trace_id(trace.get_current_span().get_span_context().trace_id),
                "text": self.format(record),
                "all": repr(vars(record)),
            }
        )


class Recorder:
    def __init__(self):
        self._settlement, self._logs, self._spans = Settlement(), [], InMemorySpanExporter()
        self._server = grpc.server(ThreadPoolExecutor())
        settlement_pb2_grpc.add_SettlementServicer_to_server(self._settlement, self._server)
        port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()
        sys.argv[1:] = f"--host 127.0.0.1 --port {port} --functions-grpc-max-message-length 4000000".split()
        logging.getLogger().addHandler(Logs(self._logs, "host"))
        azure.monitor.opentelemetry.configure_azure_monitor = self._export_to_memory

    def begin(self, refusal):
        self._settlement.calls, self._settlement.refusal = [], refusal
        self._logs.clear()
        self._spans.clear()

    def recorded(self):
        return {
            "settlements": self._settlement.calls,
            "logs": self._logs,
            "spans": [json.loads(span.to_json()) for span in self._spans.get_finished_spans()],
        }

    def _export_to_memory(self, logger_name, **_):
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(self._spans))
        trace.set_tracer_provider(provider)
        logging.getLogger(logger_name).addHandler(Logs(self._logs, "exporter"))
