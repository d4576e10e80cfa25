"""The alerts, from the same definitions that Bicep deploys."""

import json
from dataclasses import dataclass
from datetime import timedelta

from pydantic import TypeAdapter

from ops.report.queries import KQL
from ops.words import Words

_SIGNS = {"GreaterThan": ">", "GreaterThanOrEqual": "≥", "LessThan": "<", "LessThanOrEqual": "≤"}
_JAPANESE = {
    "open-entries": "対応が必要な障害が障害台帳に残っている。daicho dlq list で確認する。",
    "new-entries": "障害台帳に新しい障害が登録された。daicho status で確認する。",
    "overdue-orders": "所定の時間を過ぎても完了しない注文がある。daicho status で確認する。",
    "pauses": "担当者またはサーキットブレーカーが処理を一時停止している。daicho status で確認する。",
    "outbox-age": "Service Bus または Event Grid への送信が滞留している。daicho doctor で確認する。",
    "missing-heartbeat": "アプリまたはテレメトリが停止し、他のログアラートも機能していない。"
    "クエリ「例外」と daicho doctor で確認する。",
    "unsettled-messages": "処理済みのメッセージを完了できず、再配信されている。クエリ「例外」で確認する。",
    "dead-letter-depth": "デッドレターキューが回収されていない。クエリ「例外」で確認する。",
    "inbound-failing": "受付への配信が失敗し、再試行されている。クエリ「未配信イベント」で確認する。",
    "inbound-dead-lettered": "受信イベントの配信が打ち切られ、退避された。daicho dlq list で確認する。",
    "inbound-dropped": "受信イベントが失われた。ショップに再送を依頼する（再送しても二重処理にはならない）。",
    "outbound-dead-lettered": "発行イベントの配信が打ち切られた。クエリ「未配信イベント」で確認する。",
    "outbound-dropped": "発行イベントが失われ、購読先に届いていない。クエリ「未配信イベント」で確認する。",
}


@dataclass(frozen=True, slots=True)
class Alert:
    name: str
    description: str
    severity: int
    frequency: timedelta
    window: timedelta
    measure: str
    sign: str
    threshold: int
    query: str | None


def alerts(words: Words) -> dict[str, Alert]:
    folder, duration = KQL / "alerts", TypeAdapter(timedelta).validate_python
    return {
        it["name"]: Alert(
            it["name"],
            words(it["description"], _JAPANESE.get(it["name"], it["description"])),
            it["severity"],
            duration(it["frequency"]),
            duration(it["window"]),
            f"{it['resource']}: {it['aggregation']}({it['metric']})" if "metric" in it else "Value",
            _SIGNS.get(it["operator"], it["operator"]),
            it["threshold"],
            (folder / it["query"]).read_text(encoding="utf-8") if "query" in it else None,
        )
        for it in json.loads((folder / "alerts.json").read_text(encoding="utf-8"))
    }
