"""A program in a pseudo-terminal: what it writes is read, and keys are typed to it."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte

COMMAND = str(Path(sys.executable).with_name("framing-tui"))
DOWN, PAGE_DOWN, ESCAPE = "\x1b[B", "\x1b[6~", "\x1b"
_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>]\d*u|\x1b\[\?\d+\$p")


class Terminal:
    def __init__(self, *command, size=(160, 45), cwd=None, emulated=False, **environment):
        """An `emulated` one has a screen, and answers the program's questions."""
        self.screen = pyte.Screen(*size) if emulated else None
        if emulated:
            self._stream = pyte.ByteStream(self.screen)
            self.screen.write_process_input = lambda answer: self.answer(answer)
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        inherited = {
            key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LINES", "NO_COLOR", "COLORTERM")
        }
        self.written = b""
        self.started = self.last_output = time.perf_counter()
        self.process = subprocess.Popen(
            [str(part) for part in command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=cwd,
            env={**inherited, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **environment},
            start_new_session=True,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self):
        """What has been written since the last key, less the escape codes."""
        return _ESCAPES.sub("", self.written.decode(errors="replace"))

    def type(self, keys):
        self.written = b""
        os.write(self._master, keys if isinstance(keys, bytes) else keys.encode())

    def answer(self, text):
        os.write(self._master, text.encode())

    @property
    def shown(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def read(self, seconds):
        """Whether anything came within that time."""
        if not select.select([self._master], [], [], seconds)[0]:
            return False
        try:
            self.written += (chunk := os.read(self._master, 1 << 16))
        except OSError:  # the program has closed its end
            return False
        self.last_output = time.perf_counter()
        if self.screen:
            self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", chunk))
        return bool(chunk)

    def wait_for(self, text, seconds=120):
        """`text` may be a function. Returns when it came, by `time.perf_counter`."""
        deadline = time.monotonic() + seconds
        while not (text() if callable(text) else text in (self.shown if self.screen else self.text)):
            alive = self.read(0.1) or self.process.poll() is None
            assert alive and time.monotonic() < deadline, (
                f"no {text!r} in:\n{self.shown if self.screen else self.text[-3000:]}"
            )
        return self.last_output

    def wait_for_silence(self, seconds):
        """Returns when the last output came."""
        while self.read(seconds):
            pass
        return self.last_output

    def quit(self, keys="q"):
        self.type(keys)
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            self.read(0.05)
        self.wait_for_silence(0)
        return self.process.poll()
