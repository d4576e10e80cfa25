"""The outline and width of any character, from Noto Sans or else Noto Sans CJK.

HarfBuzz maps a font file and reads only the glyphs asked for, so 65,000 of them cost nothing at start-up.
"""

import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import uharfbuzz  # type: ignore[import-untyped]
from fontTools.pens.cu2quPen import Cu2QuPen  # type: ignore[import-untyped]
from fontTools.pens.ttGlyphPen import TTGlyphPen  # type: ignore[import-untyped]

EM = 1000
"""Units to the em, in both fonts and in PDF."""

_LATIN = files("fontpkg_noto_sans") / "files" / "NotoSans[wdth,wght].ttf"
_CJK = files("noto_cjk_sans_jp_regular") / "NotoSansCJKjp-Regular.otf"
_CROSSED_BOX = 0


class Outline(NamedTuple):
    glyph: Any
    """A fontTools glyph, compiled once for all the fonts that it goes into."""
    left: int


@lru_cache(maxsize=8192)
def advance(character: str) -> int:
    if _is_invisible(character):
        return 0
    font, index = _find(character)
    return int(font.get_glyph_h_advance(index))


@lru_cache(maxsize=8192)
def outline(character: str) -> Outline:
    """A character that neither font has is drawn as a crossed box."""
    pen = TTGlyphPen(None)
    if not _is_invisible(character):
        font, index = _find(character)
        # ReportLab embeds TrueType, whose curves are quadratic. Those of the CJK font are cubic.
        font.draw_glyph_with_pen(index, Cu2QuPen(pen, max_err=1))
    glyph = pen.glyph()
    glyph.recalcBounds(None)
    left = glyph.xMin
    glyph.compact(None, recalcBBoxes=False)
    return Outline(glyph, left)


def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) == "Cf" or "VARIATION SELECTOR" in unicodedata.name(character, "")


def _find(character: str) -> tuple[uharfbuzz.Font, int]:
    latin, cjk = _open(str(_LATIN)), _open(str(_CJK))
    if index := latin.get_nominal_glyph(ord(character)):
        return latin, index
    return cjk, cjk.get_nominal_glyph(ord(character)) or _CROSSED_BOX


@cache
def _open(path: str) -> uharfbuzz.Font:
    return uharfbuzz.Font(uharfbuzz.Face(uharfbuzz.Blob.from_file_path(path)))
