"""A user's part need have only its role's one method. Here it gets the rest of the Protocol."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from inspect import getattr_static
from typing import Any, TypeVar

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.config.parts import fields_of
from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.roles import EncodingWriter, Gargler, Slurper, Source, Spitter, Step, Writer
from donkey.core.schema import Schema
from donkey.core.stream import bind_step, check_batch, is_built_in, open_source
from donkey.slurpers.base import Input
from donkey.spitters.split import open_writer

T = TypeVar("T")


def as_slurper(part: Any, config: Config) -> Slurper:
    """The part, with the keys that every Slurper takes applied to it if it has not read them."""
    _require(part, "slurper", "open")
    common = {each.key for each in fields_of(Input) if each.is_key}
    unread = [key for key in config.keys.under("input") if f"input.{key}" not in config.used]
    if any(key.startswith("since.") for key in unread):
        raise ConfigError(f"incremental.column can't go with the slurper {type(part).__name__}")
    if any(key.partition(".")[0] in common for key in unread):
        others = replace(config, keys=config.keys.changed(dict.fromkeys(config.used)))
        part = others.fill(_WithInputKeys, "input", delegate=part) or part
    if isinstance(part, Input) and part.types == "guess" and part.prefer_double is None:
        from donkey.sql.address import writes_to_sqlite

        part = replace(part, prefer_double=writes_to_sqlite(config.keys))
    slurper: Slurper = part
    return slurper


def as_gargler(part: Any, config: Config) -> Gargler:
    if not callable(part):
        _require(part, "gargler", "bind", "transform")
    if Gargler in type(part).__mro__:
        gargler: Gargler = part
        return gargler
    if hasattr(part, "bind"):
        return _UsersGargler(part, part)
    from donkey.garglers.transformer import TransformerGargler

    return _UsersGargler(config.inject(TransformerGargler, transformer=part), part)


def as_spitter(part: Any) -> Spitter:
    _require(part, "spitter", "open")
    spitter: Spitter = part if Spitter in type(part).__mro__ else _UsersSpitter(part)
    return spitter


def as_delegate(spitter: Any, link: Callable[..., Any]) -> Any:
    """What a link in the spitter slot is given. A user's link has its batches checked."""
    return spitter if is_built_in(link) else _CheckedSpitter(spitter, link.__name__)


def sample_keys(link: Any, keys: Keys) -> Keys | None:
    sampled: Keys | None = link.sample(keys) if hasattr(link, "sample") else keys
    return sampled


def _member(part: Any, name: str, default: T) -> T:
    """Not through `__getattr__`, which a link may pass on to a Writer that is not yet open."""
    return default if getattr_static(part, name, None) is None else getattr(part, name)


def _require(part: Any, role: str, *methods: str) -> None:
    if not any(hasattr(part, method) for method in methods):
        wanted = " or ".join(methods)
        raise ConfigError(f"{type(part).__name__} is no {role}: it has no {wanted}()")


@dataclass(frozen=True, kw_only=True)
class _WithInputKeys(Input):
    delegate: Slurper

    def read(self) -> AbstractContextManager[Source]:
        return open_source(self.delegate)


class _UsersGargler(Gargler):
    def __init__(self, gargler: Any, part: Any) -> None:
        self._gargler, self._part = gargler, part
        self.prefix = _member(part, "prefix", None) or _member(
            part, "__name__", type(part).__name__
        )

    def bind(self, schema: Schema) -> Step:
        return bind_step(self._gargler, schema)

    @property
    def idempotent(self) -> bool:
        return _member(self._part, "idempotent", super().idempotent)

    @property
    def shareable(self) -> bool:
        return _member(self._part, "shareable", super().shareable)


@dataclass(frozen=True)
class _UsersSpitter(Spitter):
    part: Any

    def open(self, schema: Schema) -> Writer:
        writer: Writer = self.part.open(schema)
        # A link that hands back its delegate's Writer never sees a batch.
        return writer.delegate if isinstance(writer, _CheckedWriter) else writer

    @property
    def target(self) -> str:
        # A user's part may well have a field of this name, such as a path.
        return str(next(self._values_along_delegates("target"), type(self.part).__name__))

    @property
    def keeps_mixed(self) -> bool:
        return next(self._values_along_delegates("keeps_mixed"), super().keeps_mixed)

    @property
    def declares_types(self) -> bool:
        return next(self._values_along_delegates("declares_types"), super().declares_types)

    @property
    def child_lists(self) -> Sequence[str]:
        return next(self._values_along_delegates("child_lists"), super().child_lists)

    @property
    def idempotent(self) -> bool:
        # Not its delegate's: a link may have effects of its own.
        return _member(self.part, "idempotent", super().idempotent)

    def _values_along_delegates(self, name: str) -> Iterator[Any]:
        """What the part says of this, and then the parts that it delegates to."""
        part = self.part
        while part is not None:
            if (value := _member(part, name, None)) is not None:
                yield value
            part = _member(part, "delegate", None)


@dataclass(frozen=True)
class _CheckedSpitter:
    delegate: Spitter
    link: str

    def open(self, schema: Schema) -> "_CheckedWriter":
        return _CheckedWriter(open_writer(self.delegate, schema), schema, self.link)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.delegate, name)


@dataclass(frozen=True)
class _CheckedWriter:
    delegate: Writer
    schema: Schema
    link: str

    def write(self, batch: Batch) -> None:
        self.delegate.write(check_batch(batch, self.schema, self.link))

    def prepare(self) -> None:
        self.delegate.prepare()
        # The Job sees only the link's Writer, so it could not set these rows aside.
        if isinstance(self.delegate, EncodingWriter) and self.delegate.rejected_late:
            raise self.delegate.rejected_late[0].error()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.delegate, name)
