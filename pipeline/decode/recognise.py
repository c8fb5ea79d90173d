"""Which format a message is in."""

from pipeline.decode.formats import flat, home_assistant
from pipeline.decode.message import Message, Report, quoted
from pipeline.decode.unwrap import Malformed
from pipeline.records import UnreadableError

FORMATS = {"home-assistant": home_assistant, "json": flat}


def read_reports(message: Message) -> tuple[str, list[Report]]:
    if isinstance(message.document, Malformed):
        raise UnreadableError(message.document.reason)
    for name, module in FORMATS.items():
        if module.recognises(message):
            return name, module.read(message)
    raise UnreadableError(f"{quoted(message.text)} is in no known format")
