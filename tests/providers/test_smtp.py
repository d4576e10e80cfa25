"""How a send ends when the relay misbehaves."""

import os
import socket
import subprocess
import sys
import traceback

import pytest

from shared.adapters.smtp_mail import SmtpMail
from shared.domain.outcomes import InDoubt, Permanent, Transient
from tests.providers.samples import a_letter
from tests.providers.smtp_server import SmtpServer
from tests.toolbox import ROOT

BEFORE_DATA = ["EHLO", "MAIL", "RCPT"]
SHORT = 0.5


@pytest.mark.parametrize("step", [*BEFORE_DATA, "DATA"])
@pytest.mark.parametrize(("code", "failure"), [(421, Transient), (451, Transient), (550, Permanent)])
def test_a_refusal_keeps_its_numbers_and_not_its_words(smtp_server, step, code, failure):
    smtp_server.fail(code, step)
    with pytest.raises(failure, match=rf"SMTP {code} \d\.7\.1$") as caught:
        smtp_server.adapter().send(a_letter())
    assert "hanako" not in "".join(traceback.format_exception(caught.value))
    assert smtp_server.messages == []


@pytest.mark.parametrize(("fault", "step"), [*(("drop", step) for step in BEFORE_DATA), ("hang", "RCPT")])
def test_trouble_before_the_data_is_transient(smtp_server, fault, step):
    getattr(smtp_server, fault)(step)
    with pytest.raises(Transient):
        smtp_server.adapter(timeout=SHORT).send(a_letter())
    assert smtp_server.messages == []


@pytest.mark.parametrize("fault", ["drop", "hang", "trickle"])
def test_trouble_after_the_data_is_in_doubt(smtp_server, fault):
    getattr(smtp_server, fault)("DATA")
    with pytest.raises(InDoubt):
        smtp_server.adapter(timeout=SHORT).send(a_letter())
    assert len(smtp_server.messages) == 1


def test_a_garbled_answer_to_the_data_is_in_doubt(smtp_server):
    smtp_server.fail(25)
    with pytest.raises(InDoubt):
        smtp_server.adapter().send(a_letter())


@pytest.mark.parametrize("fault", ["drop", "hang"])
def test_trouble_at_quit_is_success(smtp_server, fault):
    getattr(smtp_server, fault)("QUIT")
    smtp_server.adapter(timeout=SHORT).send(a_letter())
    assert len(smtp_server.messages) == 1


def test_a_slow_relay_is_left_before_the_data_rather_than_cut_off_after_it(smtp_server, monkeypatch):
    monkeypatch.setattr("shared.adapters.smtp_mail._UNTIL_DATA", 0)
    with pytest.raises(Transient, match="too slowly"):
        smtp_server.adapter().send(a_letter())
    assert smtp_server.messages == []


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "never greets"])
def test_a_relay_that_is_down_is_transient(listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        with pytest.raises(Transient, match="unavailable"):
            SmtpMail(*port.getsockname(), None, None, timeout=0.1).send(a_letter())


@pytest.mark.parametrize(
    ("relay", "options", "cause"),
    [
        ({"starttls": False}, {}, "no STARTTLS"),
        ({"certified_name": "other.example"}, {}, "certificate is not trusted"),
        ({}, {"tls": None}, "certificate is not trusted"),
        ({}, {"password": "wrong"}, "refused the credentials: SMTP 535"),
        ({}, {"password": "合言葉"}, "must be ASCII"),
    ],
)
def test_nothing_is_sent_without_trust_on_both_sides(tmp_path, relay, options, cause):
    with SmtpServer(tmp_path, **relay) as server, pytest.raises(Permanent, match=cause):
        server.adapter(**options).send(a_letter())
    assert server.messages == []


@pytest.mark.parametrize("recipient", ["花子@example.com", "hanako@example.com"])
def test_the_envelope_holds_the_bare_addresses(smtp_server, recipient):
    smtp_server.adapter().send(a_letter(sender="見本商店 <orders@shop.example>", recipient=recipient))
    [envelope] = smtp_server.envelopes
    assert (envelope.mail_from, envelope.rcpt_tos) == ("orders@shop.example", [recipient])


def test_an_address_that_the_relay_cannot_carry_is_permanent(tmp_path):
    with SmtpServer(tmp_path, smtputf8=False) as server, pytest.raises(Permanent, match="SMTPUTF8"):
        server.adapter().send(a_letter(recipient="花子@example.com"))


def test_another_process_trusts_the_relay_through_its_environment(smtp_server):
    script = """
from shared.adapters.smtp_mail import SmtpMail
from app.settings import Settings
from tests.providers.samples import a_letter
it = Settings.load()
SmtpMail(it.smtp_host, it.smtp_port, it.smtp_user, it.smtp_password.get_secret_value()).send(a_letter())
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | smtp_server.environment, check=True
    )
    assert len(smtp_server.messages) == 1
