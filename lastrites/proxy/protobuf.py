"""Enough of the protobuf wire format to read and set a few fields of a built-in kind, with no schema."""

from collections.abc import Iterator, Sequence

MAGIC = b"k8s\x00"  # then apimachinery's Unknown, which has the type and the object
_TYPE, _OBJECT, _KIND = 1, 2, 2
_VARINT, _BYTES = 0, 2


class Message:
    """Raises ValueError if it is malformed."""

    def __init__(self, encoded: bytes) -> None:
        self._fields = list(_fields(encoded))

    def all(self, number: int) -> list[bytes]:
        return [value for each, value in self._fields if each == number and isinstance(value, bytes)]

    def text(self, number: int) -> str:
        return [b"", *self.all(number)][-1].decode()

    def integer(self, number: int) -> int:
        return [0, *(value for each, value in self._fields if each == number and isinstance(value, int))][-1]

    def child(self, number: int) -> "Message":
        return Message(b"".join(self.all(number)))


def unwrap(body: bytes) -> tuple[str, Message]:
    """The kind and the object."""
    envelope = Message(body.removeprefix(MAGIC))
    return envelope.child(_TYPE).text(_KIND), Message([b"", *envelope.all(_OBJECT)][-1])


def with_default(body: bytes, path: Sequence[int], value: str) -> bytes:
    """Set a text field unless it is set. A decoder merges the messages that repeat a number."""
    message = unwrap(body)[1]
    for number in path[:-1]:
        message = message.child(number)
    if message.text(path[-1]):
        return body
    addition = value.encode()
    for number in reversed(path):
        addition = _field(number, addition)
    envelope = Message(body.removeprefix(MAGIC))
    encoded = [b"", *envelope.all(_OBJECT)][-1] + addition
    return MAGIC + _field(_TYPE, b"".join(envelope.all(_TYPE))) + _field(_OBJECT, encoded)


def _field(number: int, value: bytes) -> bytes:
    head, length = bytearray([number << 3 | _BYTES]), len(value)
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + value


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 not in (_VARINT, _BYTES):
            raise ValueError("Kubernetes metadata has no fixed-width fields")
        value, at = _varint(message, at)
        if tag & 7 == _BYTES:
            yield tag >> 3, message[at : at + value]
            at += value
        else:
            yield tag >> 3, value


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a varint ends within ten bytes")
