"""The one vocabulary, in English and Japanese. A word that is not here stands for itself."""

from datetime import timedelta

from consumers.flow import FLOW
from shared.domain.shop import Language
from shared.engine.flow import Pair

STATES: dict[str, Pair] = {
    "accepted": ("accepted", "受付済み"),
    "stock_reserved": ("stock reserved", "在庫引当済み"),
    "awaiting_payment": ("awaiting payment", "入金待ち"),
    "billed": ("billed", "決済済み"),
    "shipping_instructed": ("shipping instructed", "出荷指示済み"),
    "completed": ("completed", "完了"),
    "cancelling": ("cancelling", "取消処理中"),
    "cancelled": ("cancelled", "取消済み"),
}

STATUSES: dict[str, Pair] = {
    "pending": ("pending", "実行待ち"),
    "running": ("running", "実行中"),
    "parked": ("held", "保留中"),
    "waiting": ("waiting", "待機中"),
    "dead": ("dead-lettered", "デッドレター"),
    "done": ("done", "完了"),
    "withdrawn": ("withdrawn", "取り下げ"),
}

KINDS: dict[str, Pair] = {
    "invalid": ("invalid", "入力不備"),
    "permanent": ("permanent", "恒久的エラー"),
    "transient": ("transient", "一時的エラー"),
    "in_doubt": ("in doubt", "結果不明"),
    "decision": ("decision", "要判断"),
}

TASKS: dict[str, Pair] = {
    **{name: task.words for name, task in FLOW.tasks.items()},
    "intake": ("intake", "注文受付"),
    "cancel": ("cancellation", "注文取消"),
    "outbox": ("outbox", "メッセージ送信"),
    "ledger": ("ledger", "台帳"),
    "payment": ("reported payment", "入金報告"),
    "shipment": ("reported shipment", "出荷報告"),
    "gateway": ("payment gateway", "決済サービス"),
    "audit": ("audit", "監査記録"),
}

CANCEL_REASONS: dict[str, Pair] = {
    "out_of_stock": ("out of stock", "在庫不足"),
    "card_declined": ("card declined", "カード決済不可"),
    "payment_needs_customer": ("payment needs the customer", "決済に本人認証が必要"),
    "authorisation_lapsed": ("authorisation lapsed", "与信の期限切れ"),
    "not_paid": ("not paid in time", "支払期限切れ"),
    "requested": ("requested", "取消依頼"),
    "discarded": ("discarded", "担当者による破棄"),
}

ACTIONS: dict[str, Pair] = {
    "replay": ("replay", "再処理"),
    "discard": ("discard", "破棄"),
    "resolve": ("resolve", "手動解決"),
    "approve": ("approve", "承認"),
    "cancel": ("cancel", "注文取消"),
    "pause": ("pause", "一時停止"),
    "resume": ("resume", "再開"),
    "erase": ("erase", "個人データ消去"),
    "purge": ("purge", "保存期間満了による消去"),
    "unmask": ("unmask", "個人データ表示"),
    "count": ("stock count", "在庫数登録"),
    "paid": ("record a payment", "入金登録"),
    "refund": ("refund", "返金"),
    "drill": ("drill", "障害訓練"),
    "restore": ("restore", "リストア"),
}

CLOSINGS: dict[str, Pair] = {
    "succeeded": ("succeeded", "処理成功"),
    "replayed": ("replayed", "再処理済み"),
    "discarded": ("discarded", "破棄"),
    "resolved": ("resolved by hand", "手動解決"),
    "approved": ("approved", "承認済み"),
    "cancelled": ("order cancelled", "注文取消"),
    "amended": ("order amended", "注文変更"),
    "corrected": ("sent again, corrected", "訂正データ受付"),
    "the order arrived": ("the order arrived", "対象の注文を受信"),
}

_SERVICES = {
    "stock service": "在庫サービス",
    "Stripe": "Stripe ",
    "storage": "ストレージ",
    "topic": "トピック",
    "queue": "キュー",
    "mail relay": "メールサーバー",
    "database": "データベース",
    "files": "ファイル保存先",
}
_TROUBLES = {
    "unavailable": "が利用不可",
    "is throttling": "の流量制限",
    "refused the credentials": "の認証エラー",
    "refused the request": "がリクエストを拒否",
    "access denied": "へのアクセス拒否",
    "broke its contract": "の応答が仕様と不一致",
}
_MAIL_STAGES = {
    "the connection": "接続",
    "the credentials": "認証",
    "the sender": "差出人",
    "the recipient": "宛先",
    "the letter": "メール本文",
}

# A cause is its own English.
CAUSES: dict[str, str] = {
    **{
        f"{service} {trouble}": name + predicate
        for service, name in _SERVICES.items()
        for trouble, predicate in _TROUBLES.items()
    },
    **{f"mail relay refused {it}": f"メールサーバーが{name}を拒否" for it, name in _MAIL_STAGES.items()},
    **{f"mail relay deferred {it}": f"メールサーバーが{name}を一時拒否" for it, name in _MAIL_STAGES.items()},
    "expired": "処理期限切れ",
    "needs approval": "承認待ち",
    "refund by hand": "手動での返金が必要",
    "late amendment": "変更期限後の注文変更",
    "cancellation without an order": "対象の注文がない取消依頼",
    "drill": "障害訓練",
    "conflict": "同一バージョンで内容が不一致",
    "invalid input": "入力データの不備",
    "worker lost": "処理中のワーカー停止",
    "lease lost": "処理権（リース）の喪失",
    "lease ran out": "処理権（リース）の期限切れ",
    "unexpected error": "想定外のエラー",
    "unknown operation": "台帳にない処理",
    "unreadable message": "解読できないメッセージ",
    "unreadable event": "解読できないイベント",
    "wrong queue": "キューの誤り",
    "wrong setting": "設定の誤り",
    "details erased": "注文明細が消去済み",
    "sign-in failed": "Entra ID の認証失敗",
    "table is contended": "テーブル更新の競合",
    "unreadable row": "台帳の行の読み取り不能",
    "table limit": "テーブルの上限超過",
    "message lock lost": "メッセージロックの喪失",
    "message too large": "メッセージのサイズ超過",
    "queue not found": "キューが未作成",
    "unknown SKU": "未登録の商品コード",
    "reservation already released": "引当が解除済み",
    "unknown payment": "該当する決済なし",
    "no payment to take": "決済情報なし",
    "payment belongs to another order": "別の注文の決済",
    "payment differs from the total": "決済額と注文金額の不一致",
    "payment does not match the order": "決済内容と注文の不一致",
    "payment was captured elsewhere": "本システム外で売上確定済み",
    "amount below the minimum": "決済サービスの最低金額未満",
    "amount above the maximum": "決済サービスの上限金額超過",
    "payment is disputed": "支払いへの異議申し立て（チャージバック）",
    "payment is contended": "決済の更新の競合",
    "more than is refundable": "返金可能額の超過",
    "payment cannot be refunded": "返金できない決済",
    "read-only key": "書き込み権限のないキー",
    "no gateway": "決済サービスが未設定",
    "partly paid": "入金額の不足",
    "surplus payment": "過入金",
    "payment for a cancelled order": "取消済みの注文への入金",
    "payment in another currency": "注文と異なる通貨での入金",
    "refund refused": "受け付けられない返金依頼",
    "refunded outside Daicho": "本システム外での返金",
    "restock by hand": "手動での在庫戻しが必要",
    "order is cancelled": "注文が取消済み",
    "shipment of a cancelled order": "取消済みの注文の出荷",
    "shipped more than was ordered": "注文数を超える出荷",
    "event without an order": "対象の注文がないイベント",
    "task is gone": "フローから削除された処理",
    "unreadable logo": "ロゴ画像の読み取り不能",
    "mail relay's sending limit reached": "メールサーバーの送信上限に到達",
    "payment is processing": "決済が処理中",
    "refund failed": "返金の失敗",
    "refund is not complete": "返金が未完了",
    "Stripe cannot take the amount": "Stripe で扱えない金額",
    "broken mail template": "メールテンプレートの不備",
    "mail may have left": "メールの送信結果が不明",
    "mail may have been sent": "メールが送信済みの可能性",
    "mail relay has no STARTTLS": "メールサーバーが STARTTLS に非対応",
    "mail relay has no SMTPUTF8": "メールサーバーが SMTPUTF8 に非対応",
    "mail relay's certificate is not trusted": "メールサーバーの証明書エラー",
    "cannot sign in to the mail relay": "メールサーバーにログイン不可",
    "invalid Message-ID": "Message-ID の不備",
    "invalid sender": "差出人アドレスの不備",
    "invalid recipient": "宛先アドレスの不備",
}


class Words:
    """`Words("ja").task("reserve-stock")` is 在庫引当."""

    def __init__(self, language: Language) -> None:
        self.language = language

    def __call__(self, english: str, japanese: str) -> str:
        return japanese if self.language == "ja" else english

    def state(self, name: str) -> str:
        return self._look_up(STATES, name)

    def status(self, name: str) -> str:
        return self._look_up(STATUSES, name)

    def kind(self, name: str) -> str:
        return self._look_up(KINDS, name)

    def task(self, name: str) -> str:
        return self._look_up(TASKS, name)

    def cancel_reason(self, name: str) -> str:
        return self._look_up(CANCEL_REASONS, name)

    def action(self, name: str) -> str:
        return self._look_up(ACTIONS, name)

    def closing(self, how: str) -> str:
        return self._look_up(CLOSINGS, how)

    def cause(self, cause: str) -> str:
        field = cause.removeprefix("invalid ")
        return self(cause, CAUSES.get(cause, cause if field == cause else f"項目 {field} の不備"))

    def span(self, duration: timedelta) -> str:
        """Roughly, as an age is told."""
        minutes, seconds = divmod(max(0, int(duration.total_seconds())), 60)
        hours, minutes = divmod(minutes, 60)
        if hours >= 48:
            return self(f"{hours // 24} days", f"{hours // 24}日")
        if hours:
            return self(f"{hours} h {minutes} min", f"{hours}時間{minutes}分")
        return self(f"{minutes} min", f"{minutes}分") if minutes else self(f"{seconds} s", f"{seconds}秒")

    def _look_up(self, words: dict[str, Pair], name: str) -> str:
        return self(*words[name]) if name in words else str(name)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """In English only: Japanese has no plural."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
