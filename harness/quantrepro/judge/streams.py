"""What a process wrote to a file descriptor, as the same text on every platform."""

import re

# "[W:onnxruntime:, graph.cc:5809 …" in UTF-16, up to its line's end or to where it is interrupted
_WIDE_LINE = re.compile(rb"\[\0[VIWEF]\0:\0(?:(?!\n\0|\0.\0)..)*", re.DOTALL)


def stream_text(written: bytes) -> str:
    """On Windows ORT logs in UTF-16, in between what Python writes in UTF-8, and lines end in CRLF.

    The colour codes and the time before ORT's line are ASCII, so they only lose their NULs.
    """
    narrow = _WIDE_LINE.sub(lambda line: line[0].decode("utf-16-le", "replace").encode(), written)
    return narrow.replace(b"\0", b"").decode(errors="replace").replace("\r\n", "\n")
