"""Makes users' text safe for LaTeX, so that it prints as it is, and pdflatex needs only its basic fonts."""

import re
import unicodedata

from framing.data.wording import printable

_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%#_"},
        **{sign: f"\\texttt{{\\symbol{{{ord(sign)}}}}}" for sign in '\\^~"`$'},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a row's end they would be read as its options
        **{sign: f"${sign}$" for sign in "<>|"},
        "{": r"$\{$",
        "}": r"$\}$",
        "−": "$-$",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "×": r"$\times$",
        "→": r"$\rightarrow$",
        "·": r"$\cdot$",
        "…": r"\dots{}",
    }
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_KNOWN_TO_LATEX = "ßæÆœŒøØłŁı–—‘’“”¡¿\u00a0"
_LONGEST_WORD = 14
_PIECE_OF_A_WORD = re.compile(r"[^,/_=+-]{1,12}[,/_=+-]*|[,/_=+-]+")
_CHOICE_OF_CHARACTER = r"\providecommand{\unicodeor}[2]{\ifdefined\Umathcode#1\else#2\fi}"


def escape(text: str) -> str:
    """Return LaTeX that prints this text as it is.

    A long word, such as an order or a model's name, may break after its punctuation, or else anywhere.
    """
    words = []
    for word in unicodedata.normalize("NFC", printable(text)).split(" "):
        is_ordinary = len(word) <= _LONGEST_WORD or (len(word) <= 20 and word.strip("().,;:").isalpha())
        pieces = [word] if is_ordinary else _PIECE_OF_A_WORD.findall(word)
        words.append(r"\allowbreak{}".join(piece.translate(_ESCAPES) for piece in pieces))
    return re.sub("-(?=-)", "-{}", " ".join(words))  # two hyphens would become a dash


def comment(text: str) -> str:
    return f"% {ascii(text)[1:-1]}"


def for_any_engine(lines: list[str]) -> str:
    """Join lines of LaTeX. XeLaTeX and LuaLaTeX get every character, and pdflatex stand-ins for those that it lacks."""
    text = "\n".join([*lines, ""])
    choices = {ord(sign): f"\\unicodeor{{{sign}}}{{{other}}}" for sign, other in _stand_ins(text).items()}
    if not choices:
        return text
    return f"{_CHOICE_OF_CHARACTER}\n{text.translate(choices)}"


def _stand_ins(text: str) -> dict[str, str]:
    """Return LaTeX to print in place of each character of the text that pdflatex lacks.

    An accented Latin letter is built from its parts. Any other character prints as its code.
    """
    found = {}
    for character in set(text):
        if character.isascii() or character in _KNOWN_TO_LATEX:
            continue
        letter, *marks = list(unicodedata.normalize("NFD", character))
        if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            found[character] = f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
        else:
            found[character] = f"{{\\tiny[U+{ord(character):04X}]}}\\allowbreak"
    return found
