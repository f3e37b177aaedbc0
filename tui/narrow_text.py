"""Text for a terminal whose encoding lacks some of our signs, such as Latin-1."""

import codecs

_STAND_INS = {
    sign: stand_in
    for signs, stand_in in {
        "−–—─╌▁▔": "-",
        "━═▬": "=",
        "│┃▏▕▊▎▌▐": "|",
        "╭╮╰╯┌┐└┘├┤┬┴┼±": "+",
        "┄…·░": ".",
        "┊▒": ":",
        "▓": "%",
        "█■▀▄": "#",
        "●★✓": "*",
        "○": "o",
        "✗×": "x",
        "→▶▸›≥": ">",
        "←◀‹≤": "<",
        "↑▴": "^",
        "↓▾": "v",
        "Δ": "d",
        "≡": "=",
    }.items()
    for sign in signs
}


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _STAND_INS.get(character) or ascii(character)[1:-1], error.start + 1


STAND_IN = "framing-stand-in"
"""An encoding's `errors`: our signs get plain ones, and any other character its escape, so that none is lost."""
codecs.register_error(STAND_IN, _stand_in)


def cell_for_cell(text: str, encoding: str) -> str:
    """For a screen, where a character must keep its width."""
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        from rich.cells import cell_len

        lacking = (character for character in set(text) if not character.encode(encoding, "ignore"))
        return text.translate({ord(sign): _STAND_INS.get(sign, "?" * cell_len(sign)) for sign in lacking})
    return text
