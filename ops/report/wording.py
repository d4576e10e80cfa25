"""The words that only a report needs. The rest are in `ops.words`."""

import re

from ops.report.cases import Route
from ops.words import Words
from shared.engine.flow import Pair
from shared.engine.pauses import BREAKER
from shared.engine.store.rows import Note

ROUTES: dict[Route, Pair] = {
    Route.DEAD_LETTERED: ("dead-lettered", "デッドレター"),
    Route.REGISTERED: ("entered in the register", "障害台帳に登録"),
    Route.RETRIED: ("left to retry", "自動リトライ"),
    Route.PAUSED: ("waited under a pause", "一時停止で待機"),
}
EFFECTS: dict[str, Pair] = {
    "reserve-stock": ("stock reserved", "在庫引当"),
    "charge-payment": ("charged", "決済"),
    "issue-documents": ("documents issued", "帳票発行"),
    "send-confirmation": ("mailed", "確認メール送信"),
}
STORES: dict[str, Pair] = {
    "ledger": ("ledger", "台帳"),
    "stock": ("stock", "在庫"),
    "payments": ("payments", "決済"),
    "documents": ("documents", "帳票"),
    "mail": ("mail", "メール"),
}
INVARIANTS: dict[str, Pair] = {
    "once": ("processed twice", "二重処理"),
    "in_order": ("out of order", "処理順序の不整合"),
    "nothing_silent": ("unaccounted for", "記録の欠落"),
    "balanced": ("out of balance", "数量・金額の不一致"),
}
_UNCHECKED = {
    "stock": "在庫数（ショップの在庫サービスが管理しているため）",
    "mail": "メール（メールサーバーに送信実績を照会できないため）",
}
_LIFTED = {"a probe got through": "疎通を確認", "no order is waiting": "待機中の注文なし"}
_MAIL_ADDRESS = re.compile(r"[A-Za-z0-9.!#%&'*+/=?^_~-]{1,64}[@＠][\w-]+(\.[A-Za-z0-9-]+)+")


def ending(words: Words, how: str) -> str:
    own = {"open": ("still open", "未解消"), "failed again": ("failed again", "再度失敗")}
    return words(*own[how]) if how in own else words.closing(how)


def unchecked(words: Words, what: str) -> str:
    return words(what, next((it for start, it in _UNCHECKED.items() if what.startswith(start)), what))


def signature(words: Words, note: Note) -> tuple[str | None, str | None]:
    """Who acted, and why."""
    if note.actor != BREAKER:
        return note.actor, without_addresses(note.reason)
    if tripped := re.fullmatch(r"(\d+) orders failed in a row: ([^:]+).*", note.reason):
        japanese = f"{tripped[1]}件の注文が連続して失敗（{words.cause(tripped[2])}）"
    else:
        japanese = _LIFTED.get(note.reason, note.reason)
    return words(BREAKER, "サーキットブレーカー"), words(note.reason, japanese)


def without_addresses(text: str | None) -> str | None:
    """For what an operator typed, who may have quoted a customer."""
    return text and _MAIL_ADDRESS.sub("•••", text)
