"""Markdown from templates. Whatever a template prints stays text, unless it is `Markdown` already."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ops.words import Words, count

NOTHING = "–"

_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
_MARKUP = re.compile(
    r"""[\\`*\[\]<>|&~$#]
    | (?<![^\W_])_ | _(?![^\W_])       # inside a word, an underscore is only that
    | :(?=//) | (?<=www)\.             # what some viewers would turn into a link
    | ^[-+=] | (?<=\d)[.)](?=\ )       # what would start a list
    """,
    re.VERBOSE | re.IGNORECASE,
)
_UNITS = ((86_400, "day", "日"), (3_600, "hour", "時間"), (60, "minute", "分"), (1, "second", "秒"))


class Markdown(str):
    __slots__ = ()


def escape(text: str) -> Markdown:
    return Markdown(_MARKUP.sub(r"\\\g<0>", _BREAKS.sub(" ", text).strip()))


def code(name: str) -> Markdown:
    """For Daicho's own names, which hold no backtick."""
    return Markdown(f"`{name}`")


def fenced(text: str, language: str) -> Markdown:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Markdown(f"{fence}{language}\n{text.rstrip()}\n{fence}")


class Writer:
    """Writes in one language, with times in one zone."""

    def __init__(self, words: Words, zone: tzinfo) -> None:
        self.words = words
        self._zone = zone

    def render(self, package: str, template: str, **values: Any) -> str:
        """Fill in `templates/TEMPLATE.LANGUAGE.md` of the package."""
        environment = Environment(
            loader=PackageLoader(package),
            undefined=StrictUndefined,
            finalize=self.show,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        helpers = {"words": self.words, "table": self.table, "code": code, "fenced": fenced, "count": count}
        text = environment.get_template(f"{template}.{self.words.language}.md").render(helpers | values)
        return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"

    def show(self, value: object) -> Markdown:
        match value:
            case Markdown():
                return value
            case None:
                return Markdown(NOTHING)
            case int():
                return Markdown(f"{value:,}")
            case datetime():
                return Markdown(f"{value.astimezone(self._zone):%Y-%m-%d %H:%M:%S}")
            case timedelta():
                return Markdown(self.duration(value))
            case Mapping():  # amounts, by currency
                return self.show([f"{currency} {amount:,}" for currency, amount in value.items()])
            case list():
                return Markdown(self.words(", ", "、").join(map(self.show, value)) or NOTHING)
            case _:
                return escape(str(value))

    def duration(self, duration: timedelta) -> str:
        """Exactly, so that a setting reads as it was set. A day or two reads better in hours."""
        left = round(duration.total_seconds(), 3)
        parts: list[str] = []
        for seconds, english, japanese in _UNITS[left <= 172_800 :]:
            number, left = divmod(left, seconds) if seconds > 1 else (round(left, 3), 0)
            if number or (seconds == 1 and not parts):
                parts.append(
                    self.words(f"{number:g} {english}{'s' * (number != 1)}", f"{number:g}{japanese}")
                )
        return self.words(" ", "").join(parts)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Markdown:
        """Nothing, if there are no rows. Columns of numbers are aligned to the right."""
        if not (rows := list(rows)):
            return Markdown()
        rule = ["---:" if isinstance(cell, int) else "---" for _, cell in zip(headings, rows[0], strict=True)]
        lines = [headings, rule, *(map(self.show, row) for row in rows)]
        return Markdown("\n".join(f"| {' | '.join(line)} |" for line in lines))
