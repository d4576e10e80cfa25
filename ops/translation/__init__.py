"""Says things in the reader's language, through gettext. A message's id is its English."""

import gettext
import io
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import cache
from importlib.resources import files

from consumers.flow import FLOW
from ops.translation import vocabulary
from shared.domain.shop import Language
from shared.domain.text import Money, Phrase
from shared.engine.flow import Pair


class Translator:
    def __init__(self, language: Language, zone: tzinfo = UTC) -> None:
        self.language = language
        self.zone = zone
        self._catalogue = catalogue(language)

    def __call__(self, message: str, /, **values: object) -> str:
        """Translate a message with its values, or a phrase. Text that no catalogue has stays as it is."""
        if isinstance(message, Phrase):
            values, message = {**message.values, **values}, message.code
        template = self._catalogue.gettext(message) if message else ""
        return template.format_map(self._shown(values)) if values else template

    def plural(self, one: str, many: str, n: int, /, **values: object) -> str:
        return self._catalogue.ngettext(one, many, n).format(n=f"{n:,}", **self._shown(values))

    def _shown(self, values: Mapping[str, object]) -> dict[str, object]:
        """A value named `task` is a task's name."""
        return {
            name: self.task(str(it)) if name == "task" else self._value(it) for name, it in values.items()
        }

    def _value(self, value: object) -> object:
        if isinstance(value, Money):
            return self.money({value.currency: value.amount})
        return self(value) if isinstance(value, Phrase) else value

    def pair(self, words: Pair) -> str:
        """A task brings its words in both languages, so that adding one touches no catalogue."""
        return words[self.language == "ja"]

    def task(self, name: str) -> str:
        return self.pair(FLOW.tasks[name].words) if name in FLOW.tasks else self._term("task", name)

    def state(self, name: str) -> str:
        return self._term("state", name)

    def status(self, name: str) -> str:
        return self._term("status", name)

    def kind(self, name: str) -> str:
        return self._term("kind", name)

    def cancel_reason(self, name: str) -> str:
        return self._term("cancel reason", name)

    def action(self, name: str) -> str:
        return self._term("action", name)

    def closing(self, how: str) -> str:
        return self._term("closing", how)

    def waiting_for(self, what: str) -> str:
        return self._term("waiting for", what)

    def cause(self, cause: str) -> str:
        translated = self(Phrase(str(cause)))
        if translated == cause and cause.startswith("invalid "):
            return self("invalid {field}", field=cause.removeprefix("invalid "))
        return translated

    def _term(self, context: str, name: str) -> str:
        english = vocabulary.TERMS[context].get(name)
        return self._catalogue.pgettext(context, english) if english else str(name)

    def span(self, duration: timedelta) -> str:
        """Roughly, as an age is told."""
        minutes, seconds = divmod(max(0, int(duration.total_seconds())), 60)
        hours, minutes = divmod(minutes, 60)
        if hours >= 48:
            return self("{days} days", days=hours // 24)
        if hours:
            return self("{hours} h {minutes} min", hours=hours, minutes=minutes)
        return self("{minutes} min", minutes=minutes) if minutes else self("{seconds} s", seconds=seconds)

    def money(self, amounts: Mapping[str, Decimal]) -> str:
        from consumers.formats import Formats

        formats = (Formats(self.language, currency, self.zone) for currency in sorted(amounts))
        return " + ".join(it.money(amounts[it.currency]) for it in formats)

    def time(self, moment: datetime, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
        return moment.astimezone(self.zone).strftime(pattern)


@cache
def catalogue(language: Language) -> gettext.NullTranslations:
    """All the language's .po files as one. They are compiled as they are loaded, so none can be stale."""
    if language == "en":
        return gettext.NullTranslations()
    from babel.messages import Catalog, mofile, pofile

    merged, compiled = Catalog(language, fuzzy=False), io.BytesIO()
    for path in sorted((files(__name__) / language).iterdir(), key=lambda it: it.name):
        for message in pofile.read_po(io.BytesIO(path.read_bytes()), abort_invalid=True):
            if message.id:
                merged.add(message.id, message.string, context=message.context)
    mofile.write_mo(compiled, merged)
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
