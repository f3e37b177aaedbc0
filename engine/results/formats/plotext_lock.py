"""plotext's public interface draws on one figure, which all threads share."""

import threading

PLOTEXT_LOCK = threading.Lock()
