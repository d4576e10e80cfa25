"""Mail through an SMTP relay, over STARTTLS.

A relay takes a letter when it reads the full stop that ends the data. Until that is sent, any trouble means
that the letter has not left. After it, only the relay's answer can tell.
"""

import re
import smtplib
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from shared.adapters.mime import recipient_address, render, sender_address
from shared.domain.outcomes import WRONG_SETTING, Failure, InDoubt, Permanent, Transient
from shared.ports.mail import Letter

# In timeouts. A send has a dozen steps, which could each be slow and together outlast the lease.
_UNTIL_DATA = 3
_IN_ALL = 5


class SmtpMail:
    def __init__(
        self,
        host: str,
        port: int,
        user: str | None,
        password: str | None,
        *,
        tls: ssl.SSLContext | None = None,
        timeout: float = 20,
    ) -> None:
        self._host = host
        self._port = port
        self._login = (user, password or "") if user else None
        self._tls = tls or ssl.create_default_context()
        self._timeout = timeout

    def send(self, letter: Letter) -> None:
        content = render(letter)
        sender, recipient = sender_address(letter.sender), recipient_address(letter.recipient)
        start = time.monotonic()
        with self._session(sender) as relay:
            _address(relay, sender, recipient)
            if time.monotonic() > start + _UNTIL_DATA * self._timeout:
                raise Transient("mail relay unavailable", "it answers too slowly")
            _hand_over(relay, content)

    def check(self, sender: str) -> None:
        """Sign in and name the sender, but no recipient, so that nothing can be sent."""
        address = sender_address(sender)
        with self._session(address) as relay:
            _expect(relay.mail(address, [] if address.isascii() else ["SMTPUTF8"]), "the sender")

    def has_sent(self, message_id: str) -> None:
        return None

    def erase(self, message_id: str) -> bool:
        return False

    @contextmanager
    def _session(self, sender: str) -> Iterator[smtplib.SMTP]:
        deadline = time.monotonic() + _IN_ALL * self._timeout
        own_name = sender.rpartition("@")[2]
        with _translated(), closing(_Relay(self._host, self._port, own_name, self._timeout, deadline)) as relay:
            self._sign_in(relay)
            yield relay
            with suppress(OSError):
                relay.quit()

    def _sign_in(self, relay: smtplib.SMTP) -> None:
        _expect(relay.ehlo(), "the connection")
        if not relay.has_extn("starttls"):
            raise Permanent(
                "mail relay has no STARTTLS", "set DAICHO_SMTP_PORT to a port that has, often 587"
            )
        relay.starttls(context=self._tls)
        _expect(relay.ehlo(), "the connection")
        if self._login:
            try:
                relay.login(*self._login)
            except smtplib.SMTPResponseException as error:
                raise _refusal(error.smtp_code, error.smtp_error, "the credentials") from None
            except smtplib.SMTPServerDisconnected:
                raise
            except (smtplib.SMTPException, UnicodeEncodeError):
                raise Permanent(
                    "cannot sign in to the mail relay",
                    "it must offer AUTH PLAIN or LOGIN, and the user and password must be ASCII",
                ) from None


class _Relay(smtplib.SMTP):
    """A connection on which no reply, the greeting included, is awaited past `deadline`."""

    def __init__(self, host: str, port: int, own_name: str, timeout: float, deadline: float) -> None:
        self._deadline = deadline
        super().__init__(host, port, own_name, timeout)

    def getreply(self) -> tuple[int, bytes]:
        if self.sock is None:
            raise smtplib.SMTPServerDisconnected
        # A TLS socket is not safe to touch from the timer's thread. A plain copy of it is.
        copy = socket.fromfd(self.sock.fileno(), self.sock.family, self.sock.type)
        with copy, _cut_at(self._deadline, copy):
            return super().getreply()


def _address(relay: smtplib.SMTP, sender: str, recipient: str) -> None:
    options = [] if (sender + recipient).isascii() else ["SMTPUTF8"]
    if options and not relay.has_extn("smtputf8"):
        raise Permanent("mail relay has no SMTPUTF8", "an address is not ASCII before its @")
    _expect(relay.mail(sender, options), "the sender")
    _expect(relay.rcpt(recipient), "the recipient")


def _hand_over(relay: smtplib.SMTP, content: bytes) -> None:
    _expect(relay.docmd("DATA"), "the letter", 300)
    relay.send(content.replace(b"\r\n.", b"\r\n.."))
    try:
        relay.send(b".\r\n")
        code, text = relay.getreply()
    except OSError:
        raise InDoubt("mail may have left", "the relay got the whole letter and did not answer") from None
    if code // 100 not in (2, 4, 5):
        raise InDoubt("mail may have left", "the relay got the whole letter and its answer was garbled")
    _expect((code, text), "the letter")


def _expect(reply: tuple[int, bytes], what: str, lowest: int = 200) -> None:
    if not lowest <= reply[0] < lowest + 100:
        raise _refusal(*reply, what)


def _refusal(code: int, text: bytes | str, what: str) -> Failure:
    """Keeps only the numbers of the reply, because its words often quote the address."""
    status = re.match(r"[45]\.\d{1,3}\.\d{1,3}\b", text if isinstance(text, str) else text.decode("latin-1"))
    detail = f"SMTP {code} {status[0]}" if status else f"SMTP {code}"
    if code >= 500:
        return Permanent(f"mail relay refused {what}", detail)
    return Transient(f"mail relay deferred {what}", detail)


@contextmanager
def _cut_at(deadline: float, line: socket.socket) -> Iterator[None]:
    """A socket's own timeout starts anew with every byte, so it does not bound a relay that trickles."""

    def cut() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(deadline - time.monotonic(), cut)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise Permanent("mail relay's certificate is not trusted", error.verify_message) from None
    except smtplib.SMTPResponseException as error:
        raise _refusal(error.smtp_code, error.smtp_error, "the connection") from None
    except OSError as error:
        raise Transient("mail relay unavailable", type(error).__name__) from None
    except UnicodeError:
        raise Permanent(WRONG_SETTING, "DAICHO_SMTP_HOST is not a host name") from None
