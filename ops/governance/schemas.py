"""The events' fields, read from the models that parse and write them."""

from collections.abc import Iterator
from typing import Any

import msgspec
from pydantic import BaseModel

from ops.report.markdown import code
from ops.words import Words
from shared.domain.messages import OutboundEvent
from shared.engine.flow import Pair

Schema = dict[str, Any]

PERSONAL = ("customer_id", "email", "ship_to", "payment.customer", "payment.method", "reason")

MEANINGS: dict[str, Pair] = {
    "order_id": ("The shop's id for the order", "注文番号"),
    "currency": ("An ISO 4217 code", "通貨コード（ISO 4217）"),
    "lines": ("The order's lines", "注文明細"),
    "lines.sku": ("The product", "商品コード"),
    "lines.quantity": ("Units", "数量"),
    "lines.unit_price": ("May be zero, or finer than the currency", "単価（0 および通貨単位未満の端数も可）"),
    "lines.description": ("Shown on the documents", "品名（帳票に記載）"),
    "lines.kind": ("Only goods take stock. A discount subtracts", "明細区分（在庫引当の対象は goods のみ）"),
    "lines.tax_rate": ("A fraction: 0.10 is 10%", "税率（10% は 0.10）"),
    "version": ("Rises with each change", "バージョン（変更のたびに増加）"),
    "customer_id": ("The shop's id for the customer", "顧客 ID"),
    "email": ("Without it, no mail is sent", "メールアドレス（省略時はメールを送信しない）"),
    "placed_at": ("When the customer ordered", "注文日時"),
    "ship_to": ("Where the goods go", "配送先"),
    "ship_to.name": ("The recipient", "宛名"),
    "ship_to.postcode": ("Their postcode", "郵便番号"),
    "ship_to.address": ("Their address", "住所"),
    "ship_to.phone": ("Their phone number", "電話番号"),
    "payment": ("Required with a real gateway", "決済情報（本番の決済サービスでは必須）"),
    "payment.kind": ("How the money is taken", "決済方法（売上確定、登録済み手段への請求、外部決済）"),
    "payment.id": ("For capture: the authorised payment", "オーソリ済みの決済 ID（capture 用）"),
    "payment.customer": ("For charge: the gateway's customer", "決済サービス上の顧客 ID（charge 用）"),
    "payment.method": ("For charge: the saved method", "登録済みの決済手段 ID（charge 用）"),
    "expected_total": ("If the lines differ, the order is invalid", "検算用の合計金額（不一致は入力不備）"),
    "prices_include_tax": ("True unless stated", "税込価格かどうか（既定は税込）"),
    "reason": ("The shop's own words", "取消理由（自由記述）"),
    "sku": ("The product", "商品コード"),
    "quantity": ("Units that are free to promise", "引当可能数"),
    "specversion": ("Of CloudEvents", "CloudEvents のバージョン"),
    "id": ("The order's id and the sequence", "イベント ID（注文番号と連番）"),
    "source": ("The producer", "発行元"),
    "type": ("The event's name", "イベント種別"),
    "subject": ("The order's id", "注文番号"),
    "time": ("When the order changed", "発生日時"),
    "correlationid": ("From the order's inbound event", "相関 ID（受信イベントから引き継ぎ）"),
    "sequence": ("Rises with each event of the order", "注文ごとの連番"),
    "traceparent": ("W3C Trace Context", "分散トレース用の ID（W3C Trace Context）"),
    "data": ("How the order stands", "注文の状況"),
    "data.order_id": ("The order's id", "注文番号"),
    "data.version": ("The order's version", "注文のバージョン"),
    "data.state": ("After the change", "変更後の状態"),
    "data.reason": ("Why it is cancelled", "取消理由"),
    "data.skipped": ("The task had nothing to do, or was skipped", "処理が不要だった、または省略された"),
}


def inbound_fields(model: type[BaseModel], words: Words) -> list[list[object]]:
    return _rows(model.model_json_schema(), words)


def outbound_fields(words: Words) -> list[list[object]]:
    schema = msgspec.json.schema(OutboundEvent)
    for struct in schema["$defs"].values():  # a field with a default is always written
        defaulted = (name for name, it in struct.get("properties", {}).items() if "default" in it)
        struct["required"] = [*struct.get("required", ()), *defaulted]
    return _rows(schema, words)


def _rows(schema: Schema, words: Words) -> list[list[object]]:
    yes = words("yes", "○")
    return [
        [
            code(name),
            kind,
            yes if required else None,
            yes if name in PERSONAL or name.partition(".")[0] in PERSONAL else None,
            words(*MEANINGS[name]) if name in MEANINGS else None,
        ]
        for name, kind, required in _fields(schema, schema.get("$defs", {}))
    ]


def _fields(schema: Schema, shared: Schema, prefix: str = "") -> Iterator[tuple[str, object, bool]]:
    schema = _resolved(schema, shared)
    for name, stated in schema.get("properties", {}).items():
        field = _resolved(stated, shared)
        kind = list(map(code, field["enum"])) if "enum" in field else field.get("format", field["type"])
        yield prefix + name, kind, name in schema.get("required", ())
        yield from _fields(field.get("items", field), shared, f"{prefix}{name}.")


def _resolved(schema: Schema, shared: Schema) -> Schema:
    """Without the references, and without null as an alternative."""
    schema = next((it for it in schema.get("anyOf", ()) if it.get("type") != "null"), schema)
    resolved: Schema = shared[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return resolved
