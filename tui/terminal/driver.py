"""Reads from and writes to the terminal at the far end of a link, which may send any bytes and be slow to take ours.

sshd buffers megabytes, so writing to a slow link does not reveal that it is slow. Each frame therefore ends by asking
where the cursor is, and further frames wait while much is unanswered. A terminal that never answers is asked only once.
"""

import codecs
import os
import re
import select
import signal
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from textual import events, messages
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from framing.tui.terminal.internals import XTermParser

_WHERE_IS_THE_CURSOR = "\x1b[6n"
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"
_OUTPUT = 2
"""Textual draws on standard error."""
_MOST_UNANSWERED_BYTES = 4000
_PATIENCE_SECONDS = 5
_ESCAPE_SECONDS = 0.1
_ESCAPE_KEY = "\x1b[27u"
_ESCAPE_BEFORE_A_KEY = re.compile(r"\x1b(?=[^\[O])")
_WORD_KEYS = ("\x1bb", "\x1bf", "\x1b\x7f")
"""macOS sends these for option with ←, → and delete."""


class _SentFrame(NamedTuple):
    time: float
    size: int


class LinkDriver(LinuxDriver):
    """Extends Textual's terminal driver to track how many frames, or updates of the screen, are still under way."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.has_terminal = False
        """This is false before the dashboard starts, while it is suspended and after it ends."""
        self._suspended = False
        self._unanswered: deque[_SentFrame] = deque()
        self._answers = False
        self._synchronises = False
        signal.signal(signal.SIGCONT, self._continue)

    def start_application_mode(self) -> None:
        self._unanswered.clear()
        self._answers = False
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if not self.has_terminal:
            self.write(_SAVE_TITLE)
            self._write_and_ask("")
        self.has_terminal = True
        self._suspended = False

    def stop_application_mode(self) -> None:
        if self.has_terminal:
            self.has_terminal = False
            self.write("\x1b]2;\x07" + _RESTORE_TITLE)  # a terminal that keeps no titles is left with an empty one
        super().stop_application_mode()

    def suspend_application_mode(self) -> None:
        super().suspend_application_mode()
        self._suspended = True

    def _continue(self, *_: object) -> None:
        """Handle SIGCONT, and resume the display only if it was suspended.

        A plain SIGSTOP does not suspend it. Textual's own handler would resume anyway, and start a second reader of
        keys.
        """
        if self._suspended:
            self.resume_application_mode()

    @property
    def congested(self) -> bool:
        """Whether the terminal is so far behind that the next frame should wait."""
        with suppress(IndexError):  # an answer that was lost must not hold back every later frame
            while time.monotonic() - self._unanswered[0].time > _PATIENCE_SECONDS:
                self._unanswered.popleft()
        if sum(frame.size for frame in self._unanswered.copy()) > _MOST_UNANSWERED_BYTES:
            return True
        _, writable, _ = select.select([], [_OUTPUT], [], 0)
        return not writable

    def write_frame(self, frame: str) -> None:
        """Send a frame, and ask for the cursor's position if this terminal answers.

        The answer shows that it arrived.
        """
        if self._synchronises:
            frame = _BEGIN_FRAME + frame + _END_FRAME
        if self._answers:
            self._write_and_ask(frame)
        else:
            self.write(frame)

    def _write_and_ask(self, frame: str) -> None:
        self._unanswered.append(_SentFrame(time.monotonic(), len(frame.encode())))
        self.write(frame + _WHERE_IS_THE_CURSOR)

    def process_message(self, message: Message) -> None:
        """Pass input on to the app, except a report of the cursor's position, which acknowledges the oldest frame."""
        if isinstance(message, events.CursorPosition):
            self._answers = True
            with suppress(IndexError):
                self._unanswered.popleft()
            return
        if isinstance(message, messages.TerminalSupportsSynchronizedOutput):
            self._synchronises = True
        super().process_message(message)

    def disable_input(self) -> None:
        """Stop reading input once the last answers are in. One that came later would be typed into the shell."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._answers and self._unanswered and time.monotonic() < deadline:
            time.sleep(0.01)
        self._answers = False
        super().disable_input()

    def run_input_thread(self) -> None:
        """Read the terminal's bytes, and turn them into events until the app exits.

        Textual's own reader ends at a byte that is not UTF-8, and takes escape and the next key for one key.
        """
        parser = XTermParser()
        decoder = codecs.getincrementaldecoder(sys.stdin.encoding)("replace")
        held = ""  # an escape at the end of a read, which may be a key or the start of a sequence
        while not self.exit_event.is_set():
            readable, _, _ = select.select([self.fileno], [], [], _ESCAPE_SECONDS)
            if readable:
                received = os.read(self.fileno, 4096)
                if not received:
                    return
                text, held = _with_escape_keys(held + decoder.decode(received))
            else:
                text = _ESCAPE_KEY if held else ""
                held = ""
            if text:
                for message in parser.feed(text):
                    self.process_message(message)
            for message in parser.tick():
                self.process_message(message)


def _with_escape_keys(text: str) -> tuple[str, str]:
    """Spell out each escape that is a key by itself. Return the text, and a final escape that must wait for more."""
    if text not in _WORD_KEYS:
        text = _ESCAPE_BEFORE_A_KEY.sub(_ESCAPE_KEY, text)
    if text.endswith("\x1b"):
        return text[:-1], "\x1b"
    return text, ""
