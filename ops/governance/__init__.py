"""The governance documents, written from the code's own definitions so that they cannot drift from it."""

import platform
from importlib import metadata
from pathlib import Path

from app.gateways import GATEWAYS
from app.settings import Settings
from app.timers import TIMERS
from consumers.flow import FLOW
from ops.governance import flow, schemas
from ops.governance.alerts import alerts
from ops.governance.organisation import Organisation, OrganisationError, read_organisation
from ops.report.backing import AZURE, backing
from ops.report.markdown import Writer
from ops.report.queries import saved_queries
from ops.words import Words
from shared.domain import queues
from shared.domain.events import INBOUND
from shared.domain.shop import Language

__all__ = ["DOCUMENTS", "Organisation", "OrganisationError", "read_organisation", "write_documents"]

DOCUMENTS = (
    "1-event-catalogue",
    "2-failure-register",
    "3-consistency-matrix",
    "4-compensation-runbook",
    "5-monitoring-design",
    "6-responsibility-matrix",
    "7-contract-annex",
    "8-audit-explanation",
)
_SDKS = (
    *("daicho", "azure-data-tables", "azure-storage-blob", "azure-servicebus", "azure-eventgrid"),
    *("azure-identity",),
)


def write_documents(
    settings: Settings, out: Path, *, language: Language = "en", organisation: Organisation | None = None
) -> list[Path]:
    """The documents bear no date, so that a change in them is a change in the system."""
    words = Words(language)
    writer, facts = Writer(words, settings.timezone), _facts(settings, words, organisation or Organisation())
    texts = {out / f"{name}.{language}.md": writer.render(__name__, name, **facts) for name in DOCUMENTS}
    out.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8", newline="\n")
    return list(texts)


def _facts(settings: Settings, words: Words, organisation: Organisation) -> dict[str, object]:
    """The templates never see the settings themselves, so none can print a secret."""
    undecided = words("to be decided", "未定")
    packages = [it.package for it in GATEWAYS if it.package]
    models = {model: [name for name, it in INBOUND.items() if it is model] for model in INBOUND.values()}
    return {
        "org": _decided(organisation.model_dump(), undecided),
        "contractors": [_decided(it.model_dump(), undecided) for it in organisation.contractors],
        "undecided": undecided,
        "policy": settings.policy,
        "backing": {port: [words(*it) for it in pair] for port, pair in backing(settings).items()},
        "azure": AZURE,
        "catalogue": queues,
        "tasks": FLOW.tasks,
        "steps": FLOW.step_of,
        "undo_of": lambda task: None if task in FLOW.undoes else FLOW.step_of[task].undo,
        "moves_forward": FLOW.moves_forward,
        "flow": flow,
        "inbound": [(names, schemas.inbound_fields(model, words)) for model, names in models.items()],
        "outbound": schemas.outbound_fields(words),
        "alerts": alerts(words),
        "queries": saved_queries(words, settings.overdue).values(),
        "timers": {timer.__name__: interval for timer, interval in TIMERS.items()},
        "versions": {
            "Python": platform.python_version(),
            **{name: _version(name) for name in (*_SDKS, *packages)},
        },
    }


def _decided(value: object, undecided: str) -> object:
    if isinstance(value, dict):
        return {key: _decided(item, undecided) for key, item in value.items()}
    return (list(filter(None, value)) if isinstance(value, list) else value) or undecided


def _version(package: str) -> str | None:
    return next((it.version for it in metadata.distributions(name=package)), None)
