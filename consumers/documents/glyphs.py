"""The outline and width of any character, from Noto Sans or else Noto Sans CJK.

HarfBuzz maps a font file and reads only the glyphs asked for, so 65,000 of them cost nothing at start-up.
"""

import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal, NamedTuple

import uharfbuzz  # type: ignore[import-untyped]
from fontTools.pens.cu2quPen import Cu2QuPen  # type: ignore[import-untyped]
from fontTools.pens.ttGlyphPen import TTGlyphPen  # type: ignore[import-untyped]

Weight = Literal["Regular", "SemiBold"]

EM = 1000
"""Units to the em, in both fonts and in PDF."""

_LATIN = files("fontpkg_noto_sans") / "files" / "NotoSans[wdth,wght].ttf"
_CJK = files("noto_cjk_sans_jp_regular") / "NotoSansCJKjp-Regular.otf"
_CROSSED_BOX = 0


class Outline(NamedTuple):
    data: bytes
    """An entry of TrueType's glyf table."""
    left: int


@lru_cache(maxsize=8192)
def advance(character: str, weight: Weight) -> int:
    if _is_invisible(character):
        return 0
    font, index = _find(character, weight)
    return int(font.get_glyph_h_advance(index))


@lru_cache(maxsize=8192)
def outline(character: str, weight: Weight) -> Outline:
    """A character that neither font has is drawn as a crossed box."""
    if _is_invisible(character):
        return Outline(b"", 0)
    font, index = _find(character, weight)
    pen = TTGlyphPen(None)
    # ReportLab embeds TrueType, whose curves are quadratic. Those of the CJK font are cubic.
    font.draw_glyph_with_pen(index, Cu2QuPen(pen, max_err=1))
    glyph = pen.glyph()
    data = glyph.compile(None)
    return Outline(data + b"\0" * (-len(data) % 4), glyph.xMin if data else 0)


def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) == "Cf" or "VARIATION SELECTOR" in unicodedata.name(character, "")


def _find(character: str, weight: Weight) -> tuple[uharfbuzz.Font, int]:
    latin, cjk = _fonts(weight)
    if index := latin.get_nominal_glyph(ord(character)):
        return latin, index
    return cjk, cjk.get_nominal_glyph(ord(character)) or _CROSSED_BOX


@cache
def _fonts(weight: Weight) -> tuple[uharfbuzz.Font, uharfbuzz.Font]:
    latin, cjk = (
        uharfbuzz.Font(uharfbuzz.Face(uharfbuzz.Blob.from_file_path(str(path)))) for path in (_LATIN, _CJK)
    )
    if weight == "SemiBold":
        latin.set_variations({"wght": 600})
        # Thickening the outlines saves a second font of 16 MB.
        cjk.synthetic_bold = (0.022, 0.022, True)
    return latin, cjk
