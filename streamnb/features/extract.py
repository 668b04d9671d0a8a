"""From events to packed features."""

import struct
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from streamnb.config.kinds import KINDS
from streamnb.config.model import Learning
from streamnb.events import Event, Value, as_name
from streamnb.features import mail, tokens
from streamnb.features.sender import Sender, identity_of, identity_terms
from streamnb.features.texts import TEXT_CHARACTERS as TEXT_CHARACTERS
from streamnb.features.texts import Texts, texts_of
from streamnb.features.tokens import PLAN, spell, tokenize
from streamnb.packing import CATEGORY, NUMBER, TAGS, TEXT, VECTOR, Field, pack_header, pack_list
from streamnb.readings import APART, DERIVED, IDENTITY, LETTERS, PAIRS

LETTER_CHARACTERS = 160  # at the start of a text, which are read letter by letter too
_TOKENIZED_AT_ONCE = 50_000  # characters, which then stay in the processor's cache

Terms = list[tuple[int, str]]
_Packer = Callable[[Mapping[str, Any]], bytes]


class Style(NamedTuple):
    """What a kind of model wants of text."""

    once: bool
    pairs: bool  # and with them signs, stems, shapes and letters; and quotes are set apart

    @classmethod
    def of(cls, settings: Learning) -> "Style":
        pairs = KINDS[settings.kind].pairs
        return cls(once=pairs or settings.counts == "bernoulli", pairs=pairs)


class _Reading(NamedTuple):
    """A field, which of the event's texts it reads, and then what `tokens.PLAN` holds."""

    field: Field
    which: int
    key: int
    mode: int
    reach: int = TEXT_CHARACTERS
    flipped: int = 0


class _Layout(NamedTuple):
    """All that follows from an event's field names and types, worked out once for each shape."""

    header: bytes
    numbers: list[str]
    categories: list[tuple[str, int]]  # name and key
    lists: list[Field]  # tags and vectors
    has_lists: bool  # so that its shape is still to be told apart by what they hold
    pack_values: _Packer
    texts: list[int]  # for each text field, which of the event's texts it reads
    plans: bytes


_Waiting = tuple[int, _Layout, list[str], bytes]  # for tokens: row, layout, texts and last field


def extract(events: Sequence[Event], styles: Sequence[Style]) -> list[bytes]:
    """The features of each event. They are empty where it has no content."""
    packed: list[bytes] = []
    waiting: list[_Waiting] = []
    characters = 0
    all_texts = texts_of(events, [style.pairs for style in styles])
    for event, style, own in zip(events, styles, all_texts, strict=True):
        layout, texts, sender = _laid_out(event, style, own)
        if values := event.features:
            packed.append(layout.header + layout.pack_values(values))
        else:
            packed.append(layout.header if texts or event.has_content else b"")
        if texts:
            last = identity_of(sender) if sender else b""
            waiting.append((len(packed) - 1, layout, texts, last))
            if (characters := characters + sum(map(len, texts))) > _TOKENIZED_AT_ONCE:
                _add_tokens(packed, waiting)
                waiting, characters = [], 0
    if waiting:
        _add_tokens(packed, waiting)
    return packed


def _add_tokens(packed: list[bytes], events: list[_Waiting]) -> None:
    all_texts = [text for _, _, texts, _ in events for text in texts]
    words, ends = tokenize(all_texts, b"".join([layout.plans for _, layout, _, _ in events]))
    start = fields = 0
    for at, layout, _, last in events:
        fields += len(layout.texts)
        packed[at] = b"".join((packed[at], words[start : (start := ends[fields - 1])], last))


def terms(event: Event, style: Style) -> list[Terms]:
    """For each field of the event's features, in order: its tokens, as people read them."""
    layout, texts, sender = _laid_out(event, style, *texts_of([event], [style.pairs]))
    values: Mapping[str, Any] = event.features or {}
    return [
        *([(0, f"{values[name]:.15g}")] for name in layout.numbers),
        *([(_token(values[name], key), as_name(values[name]))] for name, key in layout.categories),
        *(
            list(_tags(values[field.name], field.key).items()) if field.kind == TAGS else []
            for field in layout.lists
        ),
        *(
            spell(texts[which], layout.plans[at * PLAN.size :])
            for at, which in enumerate(layout.texts)
        ),
        *([identity_terms(sender)] if sender else []),
    ]


def text_names(fields: Sequence[Field]) -> list[str]:
    """The names of the texts that these fields were read from."""
    names = dict.fromkeys(field.name for field in fields if field.kind == TEXT)
    derived = {name + reading for name in names for reading in DERIVED}
    return [name for name in names if name not in derived and name != IDENTITY.name]


def _laid_out(event: Event, style: Style, read: Texts) -> tuple[_Layout, list[str], Sender | None]:
    names, texts, sender = read
    is_mail = sender is not None
    if sender and not (sender.address or sender.results):
        sender = None
    has_sender = sender is not None
    if not (values := event.features):
        return _layout((), names, is_mail, has_sender, style), texts, sender
    read_as = (names, is_mail, has_sender, style)
    layout = _layout((*values, *map(type, values.values())), *read_as)
    if layout.has_lists:
        layout = _layout((*values, *map(_type_of, values.values())), *read_as)
    return layout, texts, sender


def _type_of(value: Value) -> Any:
    """For a list, its kind. An empty one is missing: nothing tells which kind it is."""
    if not isinstance(value, list):
        return type(value)
    return None if not value else TAGS if isinstance(value[0], str) else VECTOR


@lru_cache(maxsize=128)
def _layout(
    shape: tuple[Any, ...], texts: tuple[str, ...], is_mail: bool, has_sender: bool, style: Style
) -> _Layout:
    """`shape` is the names of the event's features, and then their types."""
    types = sorted(zip(shape, shape[len(shape) // 2 :], strict=False), key=itemgetter(0))
    numbers = [Field(NUMBER, name) for name, kind in types if kind in (float, int)]
    categories = [Field(CATEGORY, name) for name, kind in types if kind in (str, bool)]
    lists = [Field(kind, name) for name, kind in types if kind in (TAGS, VECTOR)]
    once = tokens.ONCE if style.once else 0
    plan = _plan(texts, is_mail, style)
    last = [IDENTITY] if has_sender else []
    names, keyed = [field.name for field in numbers], [(c.name, c.key) for c in categories]
    pack = _packer(names, keyed)
    return _Layout(
        header=pack_header([*numbers, *categories, *lists, *(step.field for step in plan), *last]),
        numbers=names,
        categories=keyed,
        lists=lists,
        has_lists=list in shape,
        pack_values=_with_lists(pack, lists) if lists else pack,
        texts=[step.which for step in plan],
        plans=b"".join(PLAN.pack(s.key, s.mode | once, s.reach, s.flipped) for s in plan),
    )


def _plan(texts: tuple[str, ...], is_mail: bool, style: Style) -> list[_Reading]:
    whole = [name for name in texts if not name.endswith(tuple(APART))]
    start = min(LETTER_CHARACTERS, TEXT_CHARACTERS // 10 // max(len(whole), 1))
    plan: list[_Reading] = []

    def add(name: str, which: int, mode: int, reach: int = TEXT_CHARACTERS) -> None:
        field = Field(TEXT, name)
        plan.append(_Reading(field, which, field.key, mode, reach))

    for which, name in enumerate(texts):
        taken_from, _, suffix = name.rpartition(" ")
        if style.pairs and taken_from in whole and (flipped := APART.get(" " + suffix)):
            key = Field(TEXT, taken_from).key
            plan.append(_Reading(Field(TEXT, name), which, key, tokens.PIECES, flipped=flipped))
        elif style.pairs and (not is_mail or name in mail.PROSE_FIELDS):
            add(name, which, tokens.PIECES)
            add(name + PAIRS, which, tokens.PAIRS | tokens.AGAIN)
            add(name + LETTERS, which, tokens.LETTERS | tokens.AGAIN, start)
        else:
            is_tagged = is_mail and name in mail.HEADER_FIELDS
            add(name, which, tokens.TAGGED if is_tagged else tokens.WORDS)
    return plan


def _packer(numbers: list[str], categories: list[tuple[str, int]]) -> _Packer:
    pack = struct.Struct(f"<{len(numbers)}d{len(categories)}I").pack
    if len(numbers) > 1 and not categories:
        pick = itemgetter(*numbers)
        return lambda values: pack(*pick(values))
    return lambda values: pack(
        *[values[name] for name in numbers],
        *[_token(values[name], key) for name, key in categories],
    )


def _with_lists(pack: _Packer, lists: list[Field]) -> _Packer:
    def pack_all(values: Mapping[str, Any]) -> bytes:
        parts = [pack(values)]
        for field in lists:
            own = values[field.name]
            listed = sorted(_tags(own, field.key)) if field.kind == TAGS else own
            parts.append(pack_list(field.kind, listed))
        return b"".join(parts)

    return pack_all


def _tags(tags: list[str], key: int) -> dict[int, str]:
    """By token. They are a set: neither their order nor a repetition counts."""
    return {_token(tag, key): tag for tag in tags}


def _token(category: str | bool, key: int) -> int:
    return zlib.crc32(as_name(category).encode(), key)
