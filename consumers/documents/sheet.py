"""A4 pages that are filled from the top, a row at a time."""

import io
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from reportlab import rl_config
from reportlab.lib.pagesizes import A4
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfgen.canvas import Canvas

from consumers.documents.fonts import Font
from consumers.documents.text import Style, width, wrap

Colour = tuple[float, float, float]

WIDTH = 495
"""Between the margins, in points. Positions count from the left margin and the top of the page."""
_LEFT = 50
_TOP, _BOTTOM = 52, 778
_FOOT = 800

_FONTS = {weight: Font(weight) for weight in ("Regular", "SemiBold")}
for _font in _FONTS.values():
    registerFont(_font)
# ASCII85 makes a file a quarter larger and is slow. ReportLab has no switch for one document.
rl_config.useA85 = 0


class Cell(NamedTuple):
    x: float
    width: float
    paragraphs: Sequence[tuple[str, Style]]
    right: bool = False


@dataclass(slots=True)
class _Page:
    boxes: list[tuple[Colour, float, float, float, float]] = field(default_factory=list)
    texts: list[tuple[str, Style, float, float]] = field(default_factory=list)


class Sheet:
    def __init__(self) -> None:
        self._pages = [_Page()]
        self.y: float = _TOP
        self.heading: Callable[[], None] | None = None
        """Draws what is repeated at the top of each new page."""

    def row(self, *cells: Cell, pad: float = 0, fill: Colour | None = None) -> None:
        """Cells side by side, on one page unless they are taller than half of one."""
        columns = [
            deque((line, style) for text, style in it.paragraphs for line in wrap(text, style, it.width))
            for it in cells
        ]
        height = max(sum(style.leading for _, style in lines) for lines in columns)
        self.keep(min(height + 2 * pad, (_BOTTOM - _TOP) / 2))
        while True:
            top = self.y
            self.y = pad + max(self._pour(*pair, top + pad) for pair in zip(cells, columns, strict=True))
            if fill:
                left, right = cells[0].x - 8, cells[-1].x + cells[-1].width + 8
                self._pages[-1].boxes.append((fill, left, top, right - left, self.y - top))
            if not any(columns):
                return
            self._turn()

    def rule(self, colour: Colour, thickness: float = 0.5, x: float = 0, length: float = WIDTH) -> None:
        self._pages[-1].boxes.append((colour, x, self.y - thickness / 2, length, thickness))

    def keep(self, height: float) -> None:
        """Start a new page unless this much fits on the present one."""
        if self.y + height > _BOTTOM:
            self._turn()

    def finish(self, *, title: str, author: str, language: str, at: datetime, footer: Cell) -> bytes:
        """The PDF, with `footer` and a page number at the foot of each page."""
        file = io.BytesIO()
        # The default, Helvetica, would be listed in the file as a font that is not embedded.
        first_font: Any = _FONTS["Regular"].fontName
        canvas = Canvas(file, A4, pageCompression=1, invariant=1, initialFontName=first_font, lang=language)
        canvas.setTitle(title)
        canvas.setAuthor(author)
        canvas.setSubject("")
        canvas.setCreator("Daicho")
        canvas.setDateFormatter(lambda *_: at.astimezone(UTC).strftime("D:%Y%m%d%H%M%SZ"))
        ((text, style),) = footer.paragraphs
        lines = wrap(text, style, footer.width)
        for number, page in enumerate(self._pages, 1):
            count = f"{number} / {len(self._pages)}"
            page.texts += [(line, style, footer.x, _FOOT + n * style.leading) for n, line in enumerate(lines)]
            page.texts.append((count, style, WIDTH - width(count, style), _FOOT))
            _paint(canvas, page)
        canvas.save()
        return file.getvalue()

    def _pour(self, cell: Cell, lines: deque[tuple[str, Style]], y: float) -> float:
        """Place the lines that fit on this page, and return where they end."""
        while lines and y + lines[0][1].leading <= _BOTTOM + 1:
            text, style = lines.popleft()
            x = cell.x + cell.width - width(text, style) if cell.right else cell.x
            self._pages[-1].texts.append((text, style, x, y + style.size * 1.09))
            y += style.leading
        return y

    def _turn(self) -> None:
        self._pages.append(_Page())
        self.y = _TOP
        if self.heading:
            self.heading()


def _paint(canvas: Canvas, page: _Page) -> None:
    for colour, x, y, length, height in page.boxes:
        canvas.setFillColorRGB(*colour)
        canvas.rect(_LEFT + x, A4[1] - y - height, length, height, stroke=0, fill=1)
    writer, current = canvas.beginText(), None
    for text, style, x, y in page.texts:
        if style is not current:
            writer.setFont(_FONTS[style.weight].fontName, style.size)
            writer.setFillColorRGB(*style.colour)
            current = style
        writer.setTextOrigin(_LEFT + x, A4[1] - y)
        writer.textLine(text)
    canvas.drawText(writer)
    canvas.showPage()
