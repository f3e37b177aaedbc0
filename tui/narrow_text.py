"""Writes text for a terminal whose encoding lacks some of our signs, such as Latin-1."""

import codecs

STAND_IN = "framing-stand-in"
"""Pass this as an encoding's `errors`. Our signs then get plain ones, and any other character its escape."""

_SIGNS_BY_STAND_IN = {
    "-": "−–—─╌▁▔",
    "=": "━═▬≡",
    "|": "│┃▏▕▊▎▌▐",
    "+": "╭╮╰╯┌┐└┘├┤┬┴┼±",
    ".": "┄…·░",
    ":": "┊▒",
    "%": "▓",
    "#": "█■▀▄",
    "*": "●★✓",
    "o": "○",
    "x": "✗×",
    ">": "→▶▸›≥",
    "<": "←◀‹≤",
    "^": "↑▴",
    "v": "↓▾",
    "d": "Δ",
    "_": "▂▃",
    "~": "▅▆▇",
}
_STAND_INS = {sign: stand_in for stand_in, signs in _SIGNS_BY_STAND_IN.items() for sign in signs}


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    """Return the replacement for a character that cannot be encoded, and the position at which to go on."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    escape = ascii(character)[1:-1]
    return _STAND_INS.get(character, escape), error.start + 1


codecs.register_error(STAND_IN, _stand_in)


def cell_for_cell(text: str, encoding: str) -> str:
    """Replace what the encoding lacks by text of the same width, as a screen needs."""
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        from rich.cells import cell_len  # the commands import this module, and most need no rich

        replacements = {}
        for character in set(text):
            if not character.encode(encoding, "ignore"):
                replacements[ord(character)] = _STAND_INS.get(character, "?" * cell_len(character))
        return text.translate(replacements)
    return text
