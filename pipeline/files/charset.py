"""Lines of bytes as text: UTF-8 where they are that, else the Windows encoding that fits."""

import re

_WESTERN = "cp1252"
_OTHERS = ["cp1251", "cp1250", "cp1253", "cp932", "gb18030", "cp949", "cp950"]
_SAMPLE_LINES = 200
# Accents and signs like ° stand among ASCII letters. Other scripts fill whole words.
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){2}")


class Charset:
    """Decides line by line, so that one damaged byte never garbles the rest of a UTF-8 file."""

    def __init__(self) -> None:
        self._legacy: str | None = None

    def decode(self, lines: list[bytes]) -> list[str]:
        try:
            return list(map(bytes.decode, lines))
        except UnicodeDecodeError:
            foreign = [line for line in lines if not _is_utf8(line)]
        self._legacy = self._legacy or _detect(b"".join(foreign[:_SAMPLE_LINES]))
        return [line.decode("utf-8" if _is_utf8(line) else self._legacy, "replace") for line in lines]


def _is_utf8(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError:
        return False
    return True


def _detect(sample: bytes) -> str:
    if not _FOREIGN_WORD.search(sample):
        return _WESTERN
    from charset_normalizer import from_bytes

    # Numbers say nothing about the language, and would drown the words that do.
    words = dict.fromkeys(word for word in re.split(rb'[,;\t"\r\n]', sample) if not word.isascii())
    match = from_bytes(b" ".join(words), cp_isolation=[*_OTHERS, _WESTERN]).best()
    return match.encoding if match else _WESTERN
