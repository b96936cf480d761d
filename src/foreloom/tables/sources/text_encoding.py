"""A file's bytes as UTF-8. chardetng guesses the encoding, and webencodings decodes it as a browser would."""

import codecs
import json
import re
from itertools import islice

from foreloom.core.errors import FileError, SettingError
from foreloom.core.notice import Caution, Notice
from foreloom.tables.source import Format

_BLOCK, _SAMPLED_BLOCKS = 2**16, 16
_BLOCKS = re.compile(rb"(?s).{1,%d}[^\r\n,]*" % _BLOCK)
"""Blocks that end before a line break or a comma, which no encoding uses inside a character. JSON may be one line."""


def decode(data: bytes, title: str, format: Format) -> tuple[bytes, str, list[Notice]]:
    """Return the text in UTF-8, the name of the encoding that it was in, and what the user is told about that."""
    encoding, advice = format.encoding, _advice(data)
    try:
        if format.binds("encoding"):
            encoding = codecs.lookup(str(encoding)).name
            data = data.decode(encoding).lstrip("\ufeff").encode()
            notes = [Notice("encoding", "encoding {encoding}", encoding=encoding)]
        elif data.isascii():
            encoding, notes = "utf-8", []
        else:
            data, encoding, notes = _decode_unstated(data, format)
    except LookupError:
        raise SettingError(
            "unknown-encoding", "There is no encoding {encoding!r}; name one such as gbk or cp1252.", encoding=encoding
        ) from None
    except UnicodeError as error:
        tried = encoding if format.binds("encoding") else getattr(error, "encoding", "")
        raise FileError(
            "undecodable",
            "{title} is not a table in a known format, or is not {tried} text throughout; save it as CSV in UTF-8, or "
            "{advice}.",
            title=title,
            tried="plain" if tried == "charmap" else tried,
            advice=advice,
        ) from None
    if b"\0" in b"".join(data[:_BLOCK].splitlines()[:1]):
        raise FileError(
            "unknown-format",
            "{title} is not a table in a known format; save it as CSV, or {advice}.",
            title=title,
            advice=advice,
        )
    return data, encoding, [] if encoding == "utf-8" else notes


def _advice(data: bytes) -> Notice:
    """Return the fix for text that cannot be decoded. The first four bytes show UTF-16 and UTF-32, marked or not."""
    wide = json.detect_encoding(data[:4])
    if wide.startswith("utf-8"):
        return Notice("name-encoding", "name its `encoding`")
    return Notice("name-encoding", "give `encoding={encoding}`, as its first bytes suggest", encoding=wide)


def _decode_unstated(data: bytes, format: Format) -> tuple[bytes, str, list[Notice]]:
    import chardetng_py
    import webencodings

    sample = _sample(data)
    # Among Latin alphabets the hint favours Windows-1252. Without it, a lone £ or ³ is taken for a Polish letter.
    label = chardetng_py.detect(sample, allow_utf8=True, tld=b"uk")
    guess = known.codec_info.name if (known := webencodings.lookup(label)) else label
    # A later file may be too short to guess from, so the first file's encoding outranks any guess but UTF-8.
    remembered = guess != "utf-8" and not (format.encoding or "utf").startswith("utf")
    codec = codecs.lookup(str(format.encoding) if remembered else guess)
    text, used = webencodings.decode(data, webencodings.Encoding(codec.name, codec), errors="strict")
    encoding = used.codec_info.name
    note = Notice("encoding", "encoding {encoding}", encoding=encoding)
    if not encoding.startswith("utf") and not remembered:
        template = "encoding {encoding}, which is a guess (`encoding=NAME` says otherwise)"
        note = Caution("encoding-guessed", template, encoding=encoding)
    elif not encoding.startswith("utf") and sample.decode(guess, "replace") != sample.decode(encoding, "replace"):
        template = "encoding {encoding}, as in the first table, though this one may need `encoding={guess}`"
        note = Caution("encoding-guessed", template, encoding=encoding, guess=guess)
    return text.encode(), encoding, [note]


def _sample(data: bytes) -> bytes:
    """Return the first blocks that are not ASCII. The detector takes minutes over a large file."""
    blocks = (match[0] for match in _BLOCKS.finditer(data))
    return b"".join(islice((block for block in blocks if not block.isascii()), _SAMPLED_BLOCKS))
