"""The envelope of Kafka Connect's JSON converter: `{"schema": ..., "payload": ...}`."""

from base64 import b64decode
from typing import Any

import msgspec

from pipeline.records import UnreadableError


def recognises(document: Any) -> bool:
    if not isinstance(document, dict) or document.keys() != {"schema", "payload"}:
        return False
    schema = document["schema"]
    return schema is None or (isinstance(schema, dict) and "type" in schema)


def content(envelope: dict[str, Any]) -> bytes | None:
    """The bytes that the envelope stands for."""
    payload = envelope["payload"]
    if payload is None:
        return None
    if not isinstance(payload, str):
        return msgspec.json.encode(payload)
    if not envelope["schema"] or envelope["schema"]["type"] != "bytes":
        return payload.encode()
    try:
        return b64decode(payload, validate=True)
    except ValueError:
        raise UnreadableError("the Kafka Connect payload has the type `bytes`, and is not base64") from None
