"""Makes the manual's pictures from a real study: python -m docs.tools.screenshots [DATABASE]

Given a database whose newest study has finished, it shows that study and trains nothing. Without one, it trains the
demo with five seeds. It needs librsvg's rsvg-convert, and a font with braille such as DejaVu.
"""

import asyncio
import html
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from textual import constants

from framing.engine.services.figures import FigureRequest, save_figure
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.tui.app import Dashboard

PICTURES = Path(__file__).parents[1] / "pictures"
_SIZES = {"design": (120, 36), "live": (120, 36), "compare": (100, 24)}
_SECONDS_TO_SETTLE = 10
_TEXT = re.compile(r'<text (class="[^"]*") x="([^"]*)" (y="[^"]*") textLength="([^"]*)"[^>]*>([^<]*)</text>')


def letter_by_letter(text: re.Match[str]) -> str:
    """Place each character in its own cell. librsvg ignores `textLength`, so a wide glyph would shift its line."""
    style, x, y, length, content = text.groups()
    letters = html.unescape(content)
    elements = []
    for place, letter in enumerate(letters):
        if letter.strip():
            left = float(x) + place * float(length) / len(letters)
            elements.append(f'<text {style} x="{left:.1f}" {y}>{html.escape(letter)}</text>')
    return "".join(elements)


async def photograph(db: Database, pane: str) -> None:
    app = Dashboard(db, start=pane)
    async with app.run_test(size=_SIZES[pane]) as pilot:
        await pilot.pause(_SECONDS_TO_SETTLE)
        drawing = _TEXT.sub(letter_by_letter, app.export_screenshot())
    command = ["rsvg-convert", "--width", "1400", "--output", str(PICTURES / f"{pane}.png")]
    subprocess.run(command, input=drawing.encode(), check=True)


def main() -> None:
    constants.COLOR_SYSTEM = "truecolor"
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        db = Database(sys.argv[1] if sys.argv[1:] else Path(scratch, "runs.db"))
        if reads.newest_study_id(db) is None:
            command = [sys.executable, "-m", "framing.tui.cli", "--db", str(db.path), "run", "--seeds", "5"]
            subprocess.run(command, check=True)
        for pane in _SIZES:
            asyncio.run(photograph(db, pane))
        save_figure(db, FigureRequest("curves"), PICTURES / "curves.png")


if __name__ == "__main__":
    main()
