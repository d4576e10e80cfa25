"""ReportLab fonts that hold every character, and embed only the glyphs that a document uses.

ReportLab's own TTFont reads one TrueType file whole. It has no fallback font, and cannot read the CJK one.
"""

from itertools import accumulate
from struct import pack
from typing import Any
from weakref import WeakKeyDictionary

from reportlab.pdfbase.ttfonts import TTEncoding, TTFont, TTFontFace, TTFontMaker

from consumers.documents.glyphs import EM, Weight, advance, outline

_ASCENT, _DESCENT = 880, -220
_BOX = (-1000, -1050, 3000, 1810)
_VERSION_1 = 0x10000


class Font(TTFont):
    def __init__(self, weight: Weight) -> None:
        self.face = _Face(weight)
        self.fontName = self.face.filename
        self.encoding = TTEncoding()
        self.state = WeakKeyDictionary()
        self._asciiReadable = self.shapable = False

    def addObjects(self, doc: Any) -> None:
        # ReportLab writes these numbers as a PDF's UTF-16, which for 𠮷 and its like is not the code point.
        for subset in self.state[doc].subsets:
            subset[:] = [int.from_bytes(chr(code).encode("utf-16-be")) for code in subset]
        super().addObjects(doc)


class _Face(TTFontFace):
    def __init__(self, weight: Weight) -> None:
        self.weight = weight
        self.filename = f"NotoSans-{weight}"
        vars(self).update(
            name=self.filename.encode(),
            subfontNameX=b"",
            charToGlyph=range(0x110000),
            ascent=_ASCENT,
            descent=_DESCENT,
            capHeight=714,
            bbox=_BOX,
            flags=0,
            italicAngle=0,
            stemV=87,
            defaultWidth=EM,
        )

    def getCharWidth(self, code: int) -> int:
        return advance(_character(code), self.weight)

    def makeSubset(self, subset: list[int]) -> bytes:  # type: ignore[override]
        """A TrueType file in which byte n is the glyph of subset[n]."""
        glyphs = [outline(_character(code), self.weight) for code in subset]
        widths = [self.getCharWidth(code) for code in subset]
        count, widest = len(glyphs), max(widths)
        tables = {
            "cmap": pack(f">4HL5H{count}H", 0, 1, 1, 0, 12, 6, 10 + 2 * count, 0, 0, count, *range(count)),
            "glyf": b"".join(it.data for it in glyphs),
            "head": pack(">4L2H16x4h5H", _VERSION_1, _VERSION_1, 0, 0x5F0F3CF5, 3, EM, *_BOX, 0, 6, 2, 1, 0),
            "hhea": pack(">L3hH4h14xH", _VERSION_1, _ASCENT, _DESCENT, 0, widest, 0, 0, _BOX[2], 1, count),
            "hmtx": b"".join(pack(">Hh", width, it.left) for width, it in zip(widths, glyphs, strict=True)),
            "loca": pack(f">{count + 1}L", *accumulate((len(it.data) for it in glyphs), initial=0)),
            "maxp": pack(">L3H4xH16x", _VERSION_1, count, 4096, 512, 2),
            "post": pack(">L28x", 0x30000),
        }
        file = TTFontMaker()
        for tag, table in tables.items():
            file.add(tag, table)
        return file.makeStream()


def _character(utf16: int) -> str:
    return utf16.to_bytes(4 if utf16 > 0xFFFF else 2).decode("utf-16-be")
