"""From a text file's bytes to UTF-8. A large file is never held as one string."""

import codecs
import io
from collections.abc import Iterator

_MARKS = {  # that of UTF-32 starts like that of UTF-16, so it comes first
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What spreadsheets save. Among all the encodings that it knows, chardet misreads short tables.
_IN_USE = ("cp1252", "cp1250", "cp1251", "mac-roman", "gb18030", "cp932", "utf-16-le", "utf-16-be")
_BLOCK = 2**16  # bytes


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """The text in UTF-8, and its encoding if that had to be guessed.

    Raises:
        UnicodeError: If it is not text in the encoding that was given, marked or guessed.
    """
    guess = None
    encoding = encoding or next((n for mark, n in _MARKS.items() if content.startswith(mark)), None)
    if encoding is None:
        if (start := _first_foreign_block(content)) is None:
            return content, None
        import chardet  # slow to import, and seldom needed

        sample = content[start : start + 2 * _BLOCK]
        encoding = guess = chardet.detect(sample, include_encodings=_IN_USE)["encoding"]
    if encoding is None:
        raise UnicodeError("no encoding fits it")
    converted = io.BytesIO()
    converted.writelines(text.encode() for text in codecs.iterdecode(_blocks(content), encoding))
    return converted.getvalue(), guess


def _first_foreign_block(content: bytes) -> int | None:
    """Where the content stops being UTF-8, if it does. The only accent may be in the last row."""
    if b"\0" in content[:2]:  # UTF-16 without its mark, which may be valid UTF-8 as well
        return 0
    decoder = codecs.getincrementaldecoder("utf-8")()
    for number, block in enumerate(_blocks(content)):
        try:
            decoder.decode(block, final=len(block) < _BLOCK)
        except UnicodeDecodeError:
            return content.rfind(b"\n", 0, number * _BLOCK) + 1
    return None


def _blocks(content: bytes) -> Iterator[bytes]:
    return (content[start : start + _BLOCK] for start in range(0, len(content) + 1, _BLOCK))
