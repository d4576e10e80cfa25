"""Keeps the account's idea of the shipping instruction and the file that the warehouse has in step."""

from daicho.ports import Files
from daicho_orders.account import account_of
from daicho_orders.account.records import Instruction
from daicho_orders.documents.credits import record_in
from daicho_orders.domain import paths
from daicho_orders.stored import OrderJob, OrderView


def instruction_file(job: OrderJob, *, in_place_of: bytes | None = None) -> bytes:
    from daicho_orders.documents import shipping

    account = account_of(job.order)
    if in_place_of:  # after a restore, the file may know more than the account
        return shipping.render_replacement(job.details, in_place_of, account.instruction.collect)
    return shipping.render_instruction(job.details, account.instructed, account.instruction.collect)


def other_instruction_in(files: Files, order: OrderView) -> Instruction | None:
    """Returns what the warehouse was told, if that is not what the account has, and can be worked out."""
    from daicho_orders.documents import shipping

    if not (details := order.details) or not (file := files.read(paths.shipping_instruction(order.id))):
        return None
    account, written = account_of(order), shipping.read_instruction(file)

    def is_written(instruction: Instruction) -> bool:
        goods = account.goods.ordered - instruction.left_out
        as_a_file = shipping.render_instruction(details, goods, instruction.collect)
        return shipping.read_instruction(as_a_file) == written  # the address may have been amended since

    if is_written(account.instruction):
        return None
    whole = Instruction(order.bill.total if order.terms.payment_kind == "on_delivery" else None)
    # The invoice's record is exact, unless another attempt wrote the instruction.
    record = record_in(files.read(paths.invoice(order.id)))
    candidates = (record.instruction if record else None, whole, account.instruction_now())
    return next((candidate for candidate in candidates if candidate and is_written(candidate)), None)


def has_instruction(job: OrderJob, files: Files) -> bool:
    """An earlier attempt may have written it, and then the warehouse goes by that."""
    return bool(files.read(paths.shipping_instruction(job.order.id)))
