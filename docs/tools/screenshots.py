"""Makes the README's pictures from a real run of the demo: python -m docs.tools.screenshots [DATABASE]

Given a database whose newest study has finished, it shows that and trains nothing. The README's are of the worked
example's corpus. It needs librsvg's rsvg-convert.
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

from textual import constants

from framing.engine.services.figures import write_figure
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.tui.app import Dashboard

PICTURES = Path(__file__).parents[1] / "pictures"
_SIZE = (120, 36)
_SECONDS_TO_SETTLE = 8


async def photograph(db: Database, pane: str) -> None:
    app = Dashboard(db, start=pane)
    async with app.run_test(size=_SIZE) as pilot:
        await pilot.pause(_SECONDS_TO_SETTLE)
        drawing = app.export_screenshot().replace("<svg ", '<svg xml:space="preserve" ', 1)
    command = ["rsvg-convert", "--width", "1400", "--output", str(PICTURES / f"{pane}.png")]
    subprocess.run(command, input=drawing.encode(), check=True)


def main() -> None:
    constants.COLOR_SYSTEM = "truecolor"
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        db = Database(sys.argv[1] if sys.argv[1:] else Path(scratch, "runs.db"))
        if reads.newest_study_id(db) is None:
            subprocess.run([sys.executable, "-m", "framing.tui.cli", "--db", str(db.path), "run"], check=True)
        for pane in ("design", "live"):
            asyncio.run(photograph(db, pane))
        write_figure(db, "curves", PICTURES / "curves.png")


if __name__ == "__main__":
    main()
