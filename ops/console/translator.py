"""Says things in the reader's language. The English stands in the templates, and ja.toml has the Japanese."""

import re
import tomllib
from collections.abc import Mapping
from datetime import datetime, tzinfo
from decimal import Decimal
from importlib.resources import files

from consumers.formats import Formats
from ops.words import CANCEL_REASONS, Words
from shared.domain.shop import Language

JAPANESE: dict[str, dict[str, str]] = tomllib.loads((files("ops.console") / "ja.toml").read_text("utf-8"))

_SENTENCES = {
    english: re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+)", re.escape(english)), re.DOTALL)
    for english in JAPANESE["sentences"]
}


class Translator(Words):
    def __init__(self, language: Language, zone: tzinfo) -> None:
        super().__init__(language)
        self._zone = zone

    def say(self, english: str, /, **values: object) -> str:
        return self(english, JAPANESE["pages"][english]).format(**values)

    def count(self, number: int, one: str, many: str) -> str:
        return self(one if number == 1 else many, JAPANESE["pages"][many]).format(n=f"{number:,}")

    def term(self, name: str) -> str:
        """A verdict, an outcome, or the name of a fact."""
        english = name.removesuffix("_at").replace("_", " ")
        return self(english, JAPANESE["terms"].get(name, english))

    def sentence(self, english: str) -> str:
        """One that the ledger's own code has worded: advice, a plan, a refusal or an operation's result."""
        for template, pattern in _SENTENCES.items():
            if match := pattern.fullmatch(english):
                parts = {name: self._part(name, text) for name, text in match.groupdict().items()}
                return self(template, JAPANESE["sentences"][template]).format(**parts)
        return english

    def result(self, stored: str) -> str:
        """How an operation ended. One that was declined starts with the reason."""
        reason, colon, detail = stored.partition(": ")
        if reason in CANCEL_REASONS:
            return self.cancel_reason(reason) + colon + detail
        return self.sentence(stored)

    def _part(self, name: str, text: str) -> str:
        if name == "tasks":
            return " → ".join(map(self.task, text.split(", ")))
        wording = {"sentence": self.sentence, "closing": self.closing, "action": self.action}
        return wording[name](text) if name in wording else text

    def money(self, amounts: Mapping[str, Decimal]) -> str:
        formats = (Formats(self.language, currency, self._zone) for currency in sorted(amounts))
        return " + ".join(it.money(amounts[it.currency]) for it in formats)

    def time(self, moment: datetime, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
        return moment.astimezone(self._zone).strftime(pattern)
