"""A number that changes with any of the package's code. What is cached is used only by the code that made it."""

import zlib
from pathlib import Path

REVISION = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))))
