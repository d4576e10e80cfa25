"""What stands behind each port, and how Daicho signs in to it. No setting's value is passed on."""

from datetime import timedelta

from pydantic import SecretStr

from app.settings import Settings, is_connection_string
from shared.engine.flow import Pair

# What the Bicep templates deploy. An installed Daicho does not carry them, so a test holds these to them.
AZURE = {
    "log_retention": timedelta(days=90),
    "soft_delete": timedelta(days=14),
    "delivery_attempts": 30,
    "event_time_to_live": timedelta(hours=24),
}

_EMBEDDED = ("embedded storage on one machine", "ローカルの組み込みストレージ")
_BY_FILE = ("file permissions", "ファイルのアクセス権")
_ENTRA = ("Microsoft Entra ID", "Microsoft Entra ID")
_BY_KEY = ("connection string (shared key)", "接続文字列（共有キー）")


def backing(settings: Settings) -> dict[str, tuple[Pair, Pair]]:
    """For each port, the product and the authentication."""
    embedded = (_EMBEDDED, _BY_FILE)
    # The function app has no sandbox and no mail folder, whatever an operator's machine has set.
    deployed = bool(settings.storage and settings.service_bus and settings.event_grid)
    storage = _azure("Azure Table Storage / Blob Storage", settings.storage) or embedded
    token = ("bearer token", "Bearer トークン") if settings.stock_token else ("none set", "設定なし")
    login = ("STARTTLS, user and password", "STARTTLS、ユーザー名とパスワード")
    stock_service = (("the shop's stock service", "ショップの在庫サービス"), token)
    stock_table = (("Daicho's stock table", "Daicho の在庫テーブル"), storage[1])
    titles = " / ".join(it.title for it in reversed(settings.gateways))
    unnamed = ("the deployment's payment gateway", "デプロイ先の決済サービス")
    gateway = ((titles, titles) if titles else unnamed, ("secret key", "シークレットキー"))
    sandbox = (("the sandbox gateway (no real money)", "サンドボックス（実際の決済なし）"), storage[1])
    relay = (("SMTP relay", "SMTP サーバー"), login if settings.smtp_user else ("STARTTLS", "STARTTLS"))
    mail_folder = (("the mail folder (nothing is sent)", "メールフォルダー（実際の送信なし）"), _BY_FILE)
    return {
        "ledger": storage,
        "queues": _azure("Azure Service Bus", settings.service_bus) or embedded,
        "topic": (("Azure Event Grid",) * 2, _ENTRA) if settings.event_grid else embedded,
        "stock": stock_service if settings.stock_url else stock_table,
        "payments": gateway if titles or deployed else sandbox,
        "mail": relay if settings.smtp_host or deployed else mail_folder,
    }


def _azure(product: str, setting: SecretStr | None) -> tuple[Pair, Pair] | None:
    if setting is None:
        return None
    return (product, product), _BY_KEY if is_connection_string(setting) else _ENTRA
