"""Characters with a colour each, to be written in any order."""

from functools import lru_cache
from itertools import groupby

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip


@lru_cache(maxsize=256)
def _style(colour: str) -> Style:
    return Style(color=colour or None)


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.cells = [[(" ", "")] * width for _ in range(height)]

    def write(self, row: int, column: int, text: str, colour: str) -> None:
        if 0 <= row < len(self.cells):
            for place, character in enumerate(text, column):
                if 0 <= place < len(self.cells[row]):
                    self.cells[row][place] = character, colour

    def is_free(self, row: int, column: int, length: int) -> bool:
        cells = self.cells[row][max(0, column) : column + length]
        return all(character == " " for character, _ in cells)

    def has_room(self, row: int, column: int, length: int) -> bool:
        """For a word, which may follow a line and cover a dashed one, but not touch another word."""
        before, *covered = (character for character, _ in self.cells[row][column - 1 : column + length + 1])
        return not before.isalnum() and set(covered) <= set(" ╌-┊")

    def strips(self) -> list[Strip]:
        return [
            Strip(
                Segment("".join(character for character, _ in cells), _style(colour))
                for colour, cells in groupby(row, lambda cell: cell[1])
            )
            for row in self.cells
        ]
