"""Reading inputs as the commands do, with the result in a form that is easy to compare."""

from msgspec.structs import asdict

from streamnb.config.settings import Settings
from streamnb.config.worker import Limits
from streamnb.decoding import decode
from streamnb.errors import Rejected
from streamnb.events import NO_EVENT
from streamnb.transport.files import InputOptions, open_inputs


def opened(*paths, limits=None, settings=None, **options):
    settings = Settings(limits=limits or Limits(), **settings or {})
    (input,) = open_inputs(list(map(str, paths)), InputOptions(**options), settings)
    return input


def plain(payload):
    """An event as a dictionary, or the reason for which it is rejected."""
    try:
        keys = asdict(decode(payload, Limits()))
        return {key: value for key, value in keys.items() if value != getattr(NO_EVENT, key)}
    except Rejected as error:
        return error.reason


def by_offset(input, size=3):
    return {
        offset: plain(payload)
        for offsets, payloads in input.chunks(size)
        for offset, payload in zip(offsets, payloads, strict=True)
    }


def read(*paths, **options):
    return list(by_offset(opened(*paths, **options)).values())


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
