"""Sets the sizes past which a source is refused. docs/data.md lists them."""

from framing.data.errors import InputError

MAX_SOURCE_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_FILES = 5_000
MAX_TEXT_CHARACTERS = 1_000_000
MAX_LABELS = 500
MAX_LABEL_CHARACTERS = 200


def check_size(origin: object, *, size: int = 0, rows: int = 0) -> None:
    if size > MAX_SOURCE_BYTES:
        raise InputError(
            f"{origin} holds {size / 1e6:,.0f} MB, and the limit is {MAX_SOURCE_BYTES / 1e6:,.0f} MB. Use a sample."
        )
    if rows > MAX_ROWS:
        raise InputError(f"{origin} has more than {MAX_ROWS:,} rows, which is the limit. Use a sample of it.")
