"""The terminal at the far end of a link: any bytes may come from it, and it may be slow to take ours.

sshd buffers megabytes, so a slow link cannot be felt by writing to it. Each frame therefore ends by asking where the
cursor is, and further frames wait while much is unanswered. A terminal that never answers is asked only once.
"""

import codecs
import os
import re
import select
import sys
import time
from collections import deque
from contextlib import suppress

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

_WHERE_IS_THE_CURSOR = "\x1b[6n"
_MOST_UNANSWERED_BYTES = 4000
_PATIENCE_SECONDS = 5
_ESCAPE_SECONDS = 0.1
_ESCAPE_KEY = "\x1b[27u"
_ESCAPE_BEFORE_A_KEY = re.compile(r"\x1b(?=[^\[O])")
_WORD_KEYS = ("\x1bb", "\x1bf", "\x1b\x7f")
"""What macOS sends for option with ←, → and delete."""


class LinkDriver(LinuxDriver):
    def start_application_mode(self) -> None:
        self._unanswered: deque[tuple[float, int]] = deque()
        self._answers = False
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self._ask("")

    def _sigcont_application(self, *signal: object) -> None:
        """After a plain SIGSTOP nothing has ended, and Textual's own would start a second reader of keys."""
        if self._must_signal_resume:
            super()._sigcont_application(*signal)

    @property
    def congested(self) -> bool:
        with suppress(IndexError):  # an answer that was lost must not hold back every later frame
            while time.monotonic() - self._unanswered[0][0] > _PATIENCE_SECONDS:
                self._unanswered.popleft()
        unwritten = self._writer_thread and self._writer_thread._queue.qsize()
        return bool(unwritten) or sum(size for _, size in self._unanswered.copy()) > _MOST_UNANSWERED_BYTES

    def write_frame(self, frame: str) -> None:
        (self._ask if self._answers else self.write)(frame)

    def _ask(self, frame: str) -> None:
        self._unanswered.append((time.monotonic(), len(frame.encode())))
        self.write(frame + _WHERE_IS_THE_CURSOR)

    def process_message(self, message: Message) -> None:
        if isinstance(message, events.CursorPosition):
            self._answers = True
            with suppress(IndexError):
                self._unanswered.popleft()
        else:
            super().process_message(message)

    def disable_input(self) -> None:
        """An answer that came later would be typed into the shell."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._answers and self._unanswered and time.monotonic() < deadline:
            time.sleep(0.01)
        self._answers = False
        super().disable_input()

    def run_input_thread(self) -> None:
        """Textual's own ends at a byte that is not UTF-8, and takes escape and the key after it for one key."""
        parser, decoder, held = XTermParser(), codecs.getincrementaldecoder(sys.stdin.encoding)("replace"), ""
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], _ESCAPE_SECONDS)[0]:
                if not (read := os.read(self.fileno, 4096)):
                    return
                text = held + decoder.decode(read)
                text = text if text in _WORD_KEYS else _ESCAPE_BEFORE_A_KEY.sub(_ESCAPE_KEY, text)
                text, held = (text[:-1], "\x1b") if text.endswith("\x1b") else (text, "")
            else:
                text, held = _ESCAPE_KEY if held else "", ""
            for message in (*(parser.feed(text) if text else ()), *parser.tick()):
                self.process_message(message)
