"""The saved queries of `shared/kql`, made ready to paste."""

import json
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import NamedTuple

from ops.report.scope import Scope
from ops.words import Words

KQL = files("shared") / "kql"

# A query's first two lines are its English title and description.
_JAPANESE = {
    "affected-customers": (
        "影響を受けた顧客",
        "失敗または遅延した注文の顧客数と、顧客を特定できない注文の件数。",
    ),
    "affected-orders": ("影響を受けた注文", "失敗または遅延した注文ごとの、直近の原因と到達した状態。"),
    "backlog": ("滞留状況", "ハートビートが集計した未解決の障害、遅延注文、一時停止の件数。"),
    "compensated": ("補償処理", "完了した補償処理（帳票取消、在庫引当解除、返金、取消メール送信）。"),
    "dead-lettered": ("デッドレター", "処理を打ち切り、障害台帳に登録した記録。"),
    "exceptions": ("例外", "設定漏れや台帳への接続不可など、関数の外に送出されたエラー。"),
    "failing-tasks": ("失敗したイベント種別と処理", "イベント種別・処理ごとの、失敗した注文の件数。"),
    "failures-over-time": ("失敗件数の推移", "処理ごとの失敗回数（5分単位）。"),
    "replayed": ("再処理", "再処理の指示とその実施者、および再処理で完了した処理。"),
    "retries": ("リトライ", "注文・処理ごとの失敗回数とリトライ回数。"),
    "undelivered-events": ("未配信イベント", "Event Grid が配信できなかったイベント。"),
    "when-it-failed": ("発生時刻", "処理・原因ごとの、最初と最後の失敗時刻。"),
}


class Query(NamedTuple):
    title: str
    description: str
    text: str


def saved_queries(words: Words, overdue: timedelta) -> dict[str, Query]:
    queries = {}
    for file in sorted((it for it in KQL.iterdir() if it.name.endswith(".kql")), key=lambda it: it.name):
        name = file.name.removesuffix(".kql")
        *comments, text = file.read_text(encoding="utf-8").split("\n", 2)
        title, description = (line.removeprefix("// ") for line in comments)
        japanese = _JAPANESE.get(name, (title, description))
        text = text.replace("let overdue = 15m;", f"let overdue = {overdue / timedelta(minutes=1):g}m;")
        queries[name] = Query(words(title, japanese[0]), words(description, japanese[1]), text)
    return queries


def own_query(words: Words, scope: Scope) -> Query | None:
    """The saved queries know only a period. This one keeps to the rest of the scope."""
    named = {"task": scope.task, "order_id": scope.order_id, "ticket": scope.ticket}
    # JSON's escapes are KQL's too.
    conditions = [
        f"| where tostring(Properties.{name}) == {json.dumps(value, ensure_ascii=False)}"
        for name, value in named.items()
        if value is not None
    ]
    lines = [
        "let since = ago(1d);",
        "let until = now();",
        "AppEvents",
        "| where TimeGenerated between (since .. until)",
        *conditions,
        "| project TimeGenerated, Name, Properties",
        "| order by TimeGenerated asc",
    ]
    title = words("This report's scope", "本報告の対象")
    description = words("Every event that names it.", "指定した条件に一致するすべての記録。")
    return Query(title, description, "\n".join(lines)) if conditions else None


def for_period(query: Query, since: datetime, until: datetime) -> Query:
    text = query.text.replace("let since = ago(1d);", f"let since = {_datetime(since)};", 1)
    return query._replace(text=text.replace("let until = now();", f"let until = {_datetime(until)};", 1))


def _datetime(moment: datetime) -> str:
    return f"datetime({moment.astimezone(UTC).isoformat().replace('+00:00', 'Z')})"
