"""plotext draws on one figure that all threads share, so whoever draws with it must hold this lock."""

import threading

PLOTEXT_LOCK = threading.Lock()
