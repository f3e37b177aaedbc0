"""Builds the escape sequences that set the window's title and that raise the terminal's own notification.

They travel with the screen's output, so they reach the user's own desktop over SSH. Terminals have no common sequence
for a notification, and each ignores those that it does not know.
"""

from collections.abc import Mapping

from framing.data.wording import printable

_LONGEST_TITLE = 120
_LONGEST_TEXT = 400


def title_sequence(title: str) -> str:
    """Return the escape sequence that sets the window's title.

    Under tmux this names the pane, and tmux passes that on to the window if its option `set-titles` is on.
    """
    if not title:
        return ""
    return f"\x1b]2;{_safe(title, _LONGEST_TITLE)}\x07"


def notification_sequence(title: str, text: str, environment: Mapping[str, str]) -> str:
    """Return the escape sequence that raises a desktop notification, or "" if this terminal would print it.

    `title` must not start with a digit, which some terminals would read as the number of another command.
    """
    title = _safe(title, _LONGEST_TITLE).replace(";", ",")
    text = _safe(text, _LONGEST_TEXT).replace(";", ",")  # a semicolon would end the field
    term = environment.get("TERM", "")
    if term.startswith(("linux", "vt", "dumb")):
        return ""  # these would print the sequence
    if term.startswith(("rxvt", "foot")) or "VTE_VERSION" in environment or "KONSOLE_VERSION" in environment:
        sequence = f"\x1b]777;notify;{title};{text}\x07"
    else:
        sequence = f"\x1b]9;{title}: {text}\x07"
    # Over SSH from within tmux, only TERM shows that tmux is in between.
    if "TMUX" in environment or term.startswith("tmux"):
        return _through_tmux(sequence)
    return sequence


def _through_tmux(sequence: str) -> str:
    """Wrap a sequence so that tmux hands it to the outer terminal. tmux drops it unless `allow-passthrough` is on."""
    return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"


def _safe(text: str, longest: int) -> str:
    """Put users' text on one line with its control characters spelt out, so that it cannot end the sequence."""
    text = printable(" ".join(text.split()))
    if len(text) > longest:
        return text[: longest - 1] + "…"
    return text
