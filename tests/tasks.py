"""The tasks that complete an order and undo it, by the names that users know, written apart from the flow."""

from enum import StrEnum


class Task(StrEnum):
    RESERVE_STOCK = "reserve-stock"
    CHARGE_PAYMENT = "charge-payment"
    ISSUE_DOCUMENTS = "issue-documents"
    SEND_CONFIRMATION = "send-confirmation"
    VOID_DOCUMENTS = "void-documents"
    RELEASE_STOCK = "release-stock"
    REFUND_PAYMENT = "refund-payment"
    SEND_CORRECTION = "send-correction"


UNDOES = {
    Task.VOID_DOCUMENTS: Task.ISSUE_DOCUMENTS,
    Task.RELEASE_STOCK: Task.RESERVE_STOCK,
    Task.REFUND_PAYMENT: Task.CHARGE_PAYMENT,
    Task.SEND_CORRECTION: Task.SEND_CONFIRMATION,
}
