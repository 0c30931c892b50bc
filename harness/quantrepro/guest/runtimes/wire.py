"""The messages between a trial and a runtime's process. `web/wire.mjs` speaks the same.

A message is the length of its header, that header as JSON, and the bytes of its tensors. On a pipe,
the length of the whole comes first.

| Request | Fields | Reply |
|---|---|---|
| `open` | `session`, `path`, `external`, `optimize`, `config`, `throwaway` | `placed` or `log` |
| `run` | `session`, `feeds` | `outputs`, `seconds` |
| `script` | `source` | |
| `reset` | | |

Any request may name sessions to `free`, and the seconds of `patience` after which it has hung. In
place of an answer, a reply may have `error`, `unsupported`, `died`, `hung` or `lost`. With
`restart`, the process can no longer be trusted. With `at_start`, it died as it loaded ORT.
"""

from __future__ import annotations

import json
import struct
from typing import IO, Any, Mapping, Sequence

_HEADER, _WHOLE = struct.Struct("<I"), struct.Struct("<Q")


def message(header: Mapping[str, Any], tensors: Sequence[bytes] = ()) -> bytes:
    text = json.dumps(header).encode()
    return b"".join([_HEADER.pack(len(text)), text, *tensors])


def read_message(data: bytes) -> tuple[dict[str, Any], memoryview]:
    """Return the header, and the bytes that its tensors point into."""
    end = _HEADER.size + _HEADER.unpack_from(data)[0]
    return json.loads(data[_HEADER.size : end]), memoryview(data)[end:]


def send(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(_WHOLE.pack(len(data)))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes | None:
    """Return nothing once the other side has gone."""
    start = pipe.read(_WHOLE.size)
    length = _WHOLE.unpack(start)[0] if len(start) == _WHOLE.size else None
    data = pipe.read(length) if length else b""
    return data if len(data) == length else None


def encoded(value: Any, tensors: list[bytes]) -> Any:
    """Return a model's input or output as JSON, and add its numbers to `tensors`."""
    import numpy as np

    if value is None:
        return None
    if isinstance(value, list):
        return {"sequence": [encoded(item, tensors) for item in value]}
    if isinstance(value, dict):
        return {"map": list(value.items())}
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        return {
            "type": "string",
            "shape": array.shape,
            "strings": array.astype(str).ravel().tolist(),
        }
    start = sum(map(len, tensors))
    tensors.append(array.tobytes())
    return {"type": array.dtype.name, "shape": array.shape, "start": start, "bytes": array.nbytes}


def decoded(value: Any, tensors: memoryview) -> Any:
    import numpy as np

    if value is None:
        return None
    if "sequence" in value:
        return [decoded(item, tensors) for item in value["sequence"]]
    if "map" in value:
        return dict(value["map"])
    if "strings" in value:
        return np.array(value["strings"], object).reshape(value["shape"])
    data = bytearray(tensors[value["start"] :][: value["bytes"]])
    return np.frombuffer(data, value["type"]).reshape(value["shape"])
