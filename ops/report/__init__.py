"""The incident report: written once as Markdown, from the ledger and `reconcile`, and printed from that."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from app.wiring import System
from ops.report import queries, wording
from ops.report.backing import AZURE, backing
from ops.report.chart import chart
from ops.report.figures import figures
from ops.report.incident import Incident, investigate
from ops.report.markdown import Markdown, Writer
from ops.report.printable import CHART, printable
from ops.report.scope import EVERYTHING, Scope
from ops.report.spreadsheet import write_csv
from ops.report.tables import Tables
from ops.words import Words
from shared.domain import queues
from shared.domain.shop import Language

__all__ = ["EVERYTHING", "SUFFIXES", "Scope", "as_markdown", "figures", "investigate", "save", "write_report"]

_HTML = (".html", ".htm")
SUFFIXES = (".md", ".markdown", *_HTML)

_MOST_ROWS = 100
_QUERIES = (
    *("when-it-failed", "failing-tasks", "affected-orders", "affected-customers"),
    *("retries", "dead-lettered", "replayed", "compensated"),
)


def write_report(
    system: System, out: Path, *, language: Language = "en", scope: Scope = EVERYTHING
) -> list[Path]:
    """Write HTML or Markdown, by the suffix. Returns the report and, for a large incident, its CSV."""
    return save(investigate(system, scope), out, language)


def save(incident: Incident, out: Path, language: Language = "en") -> list[Path]:
    words, as_html = Words(language), out.suffix.lower() in _HTML
    csv = out.with_name(f"{out.stem}.cases.csv") if incident.is_large else None
    text = as_markdown(incident, language, csv_name=csv.name if csv else None, with_chart=as_html)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(printable(text, chart(incident, words), words) if as_html else text, encoding="utf-8")
    if csv:
        write_csv(incident, csv)
    return [out, csv] if csv else [out]


def as_markdown(
    incident: Incident, language: Language = "en", *, csv_name: str | None = None, with_chart: bool = False
) -> str:
    words, settings, facts = Words(language), incident.settings, figures(incident)
    writer = Writer(words, settings.timezone)
    saved = queries.saved_queries(words, settings.overdue)
    chosen = filter(None, (queries.own_query(words, incident.scope), *(saved[name] for name in _QUERIES)))

    def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Markdown:
        rows = list(rows)
        more = len(rows) - _MOST_ROWS
        rest = words(f"\n\nRows not shown: {more:,}.", f"\n\nほか{more:,}行は省略。") if more > 0 else ""
        return Markdown(writer.table(headings, rows[:_MOST_ROWS]) + rest)

    return writer.render(
        __name__,
        "report",
        **facts,
        table=table,
        rows=Tables(incident, writer),
        large=incident.is_large,
        csv_name=csv_name,
        chart=CHART if with_chart else "",
        zone=str(settings.timezone),
        backing={port: words(*product) for port, (product, _) in backing(settings).items()},
        queries=[
            queries.for_period(it, facts["evidence"]["since"], facts["evidence"]["until"]) for it in chosen
        ],
        unchecked=[wording.unchecked(words, it) for it in facts["consistency"]["unchecked"]],
        catalogue=queues,
        azure=AZURE,
        between=_between,
        blank=Markdown(words("*(to be completed)*", "*【要記入】*")),
    )


def _between(earlier: datetime, later: datetime) -> timedelta:
    """Of the times as they are printed, so that a reader's subtraction agrees."""
    return later.replace(microsecond=0) - earlier.replace(microsecond=0)
