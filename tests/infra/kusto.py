"""Microsoft's KQL parser, with the tables of a Log Analytics workspace."""

import json
import subprocess
from pathlib import Path

from tests.node import NODE, npm_install

# Some of each table's columns, with the names and types in Azure Monitor's table reference.
_COMMON = (
    "TimeGenerated: datetime, OperationId: string, ParentId: string, OperationName: string, "
    "AppRoleName: string, ItemCount: int, Properties: dynamic"
)
TABLES = {
    "AppEvents": f"({_COMMON}, Name: string)",
    "AppExceptions": f"({_COMMON}, ExceptionType: string, OuterMessage: string, InnermostMessage: string)",
    "AzureMetrics": "(TimeGenerated: datetime, ResourceProvider: string, MetricName: string, Total: real)",
    "AZMSDiagnosticErrorLogs": (
        "(TimeGenerated: datetime, ActivityName: string, EntityName: string, OperationResult: string, "
        "ErrorCount: int, ErrorMessage: string)"
    ),
    "AegDeliveryFailureLogs": (
        "(TimeGenerated: datetime, Category: string, EventSubscriptionName: string, OperationName: string, "
        "Message: string)"
    ),
}


def problems(queries):
    """For each query, by name, the parser's errors and warnings."""
    modules = npm_install("@kusto/language-service-next@12.4.1")
    result = subprocess.run(
        [NODE, Path(__file__).with_suffix(".cjs"), modules],
        input=json.dumps({"tables": TABLES, "queries": list(queries.values())}),
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert result.returncode == 0, result.stderr[-2000:]
    return dict(zip(queries, json.loads(result.stdout), strict=True))
