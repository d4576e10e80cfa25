"""TrueType fonts that hold just the characters in use, built by fontTools for ReportLab to embed.

ReportLab cannot be given an installed font instead. It has no fallback from one font to another, and reads
neither the cubic outlines of Noto Sans CJK nor any weight of a variable font but the default, which for
Noto Sans JP is Thin. IPAex Gothic, which it can read, has no Korean or Simplified Chinese.
"""

import io
from typing import NamedTuple

from fontTools.fontBuilder import FontBuilder  # type: ignore[import-untyped]
from fontTools.ttLib import newTable  # type: ignore[import-untyped]
from reportlab.pdfbase.ttfonts import TTFont

from consumers.documents.glyphs import EM, advance, outline

NAME = "NotoSans"

_CHARACTERS_PER_MISS = 20
"""The shared font is rebuilt after one miss for this many of its characters, which bounds the cost."""
_MOST_SHARED = 4000
_PRIVATE_USE = range(0xE000, 0xF900)
_LAST_IN_16_BITS = "\ufffd"


class Font(NamedTuple):
    embedded: TTFont
    characters: frozenset[str]
    stand_ins: dict[int, int]
    """ReportLab writes broken PDF for a character beyond 16 bits, such as 𠮷. Each has another code here."""


class Fonts:
    """Building a font doubles the time that a document takes, so documents share one where they can.

    ReportLab embeds only the glyphs that are drawn, so a file is the same whichever font it was drawn from.
    """

    def __init__(self) -> None:
        self._shared = _build(set(" "))
        self._seen = set(" ")
        self._misses = 0

    def covering(self, text: str) -> Font:
        characters = set(text + " ")
        if characters <= self._shared.characters:
            return self._shared
        if len(self._seen) < _MOST_SHARED:
            self._seen |= {it for it in characters if it <= _LAST_IN_16_BITS}
        self._misses += 1
        is_due = self._misses * _CHARACTERS_PER_MISS >= len(self._seen)
        if is_due and self._seen != self._shared.characters:
            self._shared, self._misses = _build(self._seen), 0
        return _build(characters)


def _build(characters: set[str]) -> Font:
    unused = (code for code in _PRIVATE_USE if chr(code) not in characters)
    stand_ins = {ord(it): next(unused, 0xFFFD) for it in sorted(characters) if it > _LAST_IN_16_BITS}
    named = {".notdef": " "} | {f"u{ord(it):X}": it for it in sorted(characters)}
    builder = FontBuilder(EM)
    # Measuring the glyphs would unpack every one. Limits that are wide enough for any serve as well.
    builder.font.recalcBBoxes = False
    builder.updateHead(created=0, modified=0, xMin=-1000, yMin=-1050, xMax=3000, yMax=1810)
    builder.setupGlyphOrder(list(named))
    builder.setupCharacterMap({stand_ins.get(ord(it), ord(it)): name for name, it in named.items()})
    del builder.font["cmap"].tables[1:]  # Copies for other platforms, which ReportLab does not read
    # FontBuilder.setupGlyf would unpack every glyph to check it, which takes longer than all the rest.
    builder.font["loca"], builder.font["glyf"] = newTable("loca"), newTable("glyf")
    builder.font["glyf"].glyphs = {name: outline(it).glyph for name, it in named.items()}
    builder.font["glyf"].setGlyphOrder(list(named))
    builder.setupHorizontalMetrics({name: (advance(it), outline(it).left) for name, it in named.items()})
    builder.setupHorizontalHeader(ascent=880, descent=-220, advanceWidthMax=3000, xMaxExtent=3000)
    builder.setupNameTable({"familyName": NAME, "styleName": "Regular", "psName": NAME}, mac=False)
    builder.setupPost(keepGlyphNames=False)
    builder.font["maxp"].maxPoints, builder.font["maxp"].maxContours = 4096, 512
    file = io.BytesIO()
    builder.font.save(file, reorderTables=None)
    file.seek(0)
    return Font(TTFont(NAME, file, asciiReadable=False, shapable=False), frozenset(characters), stand_ins)
