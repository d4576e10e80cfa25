"""A letter as the bytes of a mail.

The parts are joined here, from the standard library's encoders, because `EmailMessage` parses every header it
is given: that is slow, and it decodes text that merely looks like an encoded word.
"""

import base64
import binascii
import re
from email.header import Header
from email.utils import format_datetime, formataddr, quote, unquote
from functools import lru_cache
from urllib.parse import quote as percent_encode

from shared.domain.outcomes import Permanent
from shared.ports.mail import Letter

# Neither quoted-printable nor base64 can produce "=_".
_BOUNDARY = "=_daicho"
_LINE = 78
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_NAMED = re.compile(r"(.*)<([^<>]*)>", re.DOTALL)
_ADDRESS = re.compile(r"([^\s\x00-\x1f\x7f@<>(),;:\\\"\[\]]+)@([\w-]+(?:\.[\w-]+)*)")
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{3,900}>")
_MEDIA_TYPES = {"pdf": "application/pdf", "csv": "text/csv; charset=utf-8"}


def render(letter: Letter) -> bytes:
    if not _MESSAGE_ID.fullmatch(letter.message_id):
        raise Permanent("invalid Message-ID", "it must be ASCII without spaces, in angle brackets")
    head = (
        f"From: {_from(letter.sender)}\r\n"
        f"To: {recipient_address(letter.recipient)}\r\n"
        f"Subject: {_subject(letter.subject)}\r\n"
        f"Date: {format_datetime(letter.date)}\r\n"
        f"Message-ID: {letter.message_id}\r\n"
        "Auto-Submitted: auto-generated\r\n"
        "MIME-Version: 1.0\r\n"
    ).encode()
    if not letter.attachments:
        return head + _text(letter.text)
    parts = (_text(letter.text), *(_attachment(*it) for it in letter.attachments))
    delimiter = f"\r\n--{_BOUNDARY}".encode()
    content_type = f'Content-Type: multipart/mixed; boundary="{_BOUNDARY}"\r\n'.encode()
    return b"".join([head, content_type, *(delimiter + b"\r\n" + it for it in parts), delimiter, b"--\r\n"])


def sender_address(sender: str) -> str:
    """The address in `orders@shop.example` or in `The Shop <orders@shop.example>`."""
    named = _NAMED.fullmatch(sender.strip())
    if address := _for_the_wire((named[2] if named else sender).strip()):
        return address
    raise Permanent("invalid sender", "set DAICHO_MAIL_FROM to an address, or to Name <address>")


def recipient_address(recipient: str) -> str:
    if address := _for_the_wire(recipient):
        return address
    raise Permanent("invalid recipient", "the order's email is not one mail address")


def _for_the_wire(address: str) -> str | None:
    if not (match := _ADDRESS.fullmatch(address)):
        return None
    mailbox, domain = match.groups()
    if "" in mailbox.split("."):  # as in old Japanese mobile addresses, and valid only in quotes
        mailbox = f'"{mailbox}"'
    if domain.isascii():
        return f"{mailbox}@{domain}"
    # The standard library's codec follows older rules, which turn straße.example into another domain.
    import idna

    try:
        return f"{mailbox}@{idna.encode(domain, uts46=True).decode()}"
    except idna.IDNAError:
        return None


@lru_cache(maxsize=8)
def _from(sender: str) -> str:
    address = sender_address(sender)
    named = _NAMED.fullmatch(sender.strip())
    name = unquote(_one_line(named[1])) if named else ""
    if _is_plain(name) and address.isascii():
        return formataddr((name, address))
    return f"{_encoded('From', name)}\r\n <{address}>" if name else address


def _subject(subject: str) -> str:
    text = _one_line(subject)
    return text if _is_plain(text) and len(f"Subject: {text}") <= _LINE else _encoded("Subject", text)


def _one_line(text: str) -> str:
    return _CONTROL.sub(" ", text).strip()


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text


def _encoded(header: str, text: str) -> str:
    return Header(text, "utf-8", 76, header).encode(linesep="\r\n")


def _text(text: str) -> bytes:
    lines = b"".join(line + b"\n" for line in text.encode().splitlines())
    head = b"Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
    return head + binascii.b2a_qp(lines).replace(b"\n", b"\r\n")


def _attachment(name: str, content: bytes) -> bytes:
    if _is_plain(name) and name.isprintable():
        file_name = f'filename="{quote(name)}"'
    else:
        file_name = f"filename*=utf-8''{percent_encode(name, safe='')}"
    head = (
        f"Content-Type: {_MEDIA_TYPES.get(name.rpartition('.')[2], 'application/octet-stream')}\r\n"
        f"Content-Disposition: attachment;\r\n {file_name}\r\n"
        "Content-Transfer-Encoding: base64\r\n\r\n"
    )
    return head.encode() + base64.encodebytes(content).replace(b"\n", b"\r\n")
