"""Implements the four text cleanings that the AIT FHSTP system compared at EXIST 2021."""

import re
import unicodedata
from typing import Literal

Cleaning = Literal["none", "hashtags", "punctuation", "mentions-hashtags-links", "all"]

# `\w` leaves out combining marks, which accents and the vowels of Indic scripts may be.
_WORD = r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]+"
_LINKS = (r"(?i)(?:https?://|\bwww\.)\S+", " ")
_HASHTAGS = (rf"(?<![\w&/])(?:#{_WORD})+", " ")
_MENTIONS = (rf"(?<!\w)(?:@{_WORD})+", " ")
# Apostrophes vanish, so that "don't" stays one word; other marks leave a space, so that "a,b" stays two.
_PUNCTUATION = (("['’]", ""), ("[$+<=>^`|~]", " "), (None, " "))
_DIGITS_AND_NON_ASCII = (r"[^\x00-\x7f\s]|[0-9]", "")

STEPS: dict[Cleaning, tuple[tuple[str | None, str], ...]] = {
    "none": (),
    "hashtags": (_HASHTAGS,),
    "punctuation": _PUNCTUATION,
    "mentions-hashtags-links": (_LINKS, _MENTIONS, _HASHTAGS),
    "all": (_LINKS, _MENTIONS, _HASHTAGS, *_PUNCTUATION, _DIGITS_AND_NON_ASCII),
}
"""Each cleaning is a series of patterns and replacements, which a model card repeats.

The pattern None stands for all of Unicode's punctuation.
"""


def clean(text: str, cleaning: Cleaning) -> str:
    """Clean a text. The result may be empty, because `all` erases every script but Latin."""
    for pattern, replacement in STEPS[cleaning]:
        if pattern:
            text = re.sub(pattern, replacement, text)
        else:
            text = "".join(replacement if unicodedata.category(c)[0] == "P" else c for c in text)
    return text if cleaning == "none" else " ".join(text.split())
