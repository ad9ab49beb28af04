"""What lazyt's own layers share."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeAlias, TypeVar, dataclass_transform

from lazyt._nn.module import Module
from lazyt._nn.parameter import Parameter
from lazyt._ops import creation
from lazyt._ops.signatures import typed
from lazyt._tensor import Tensor
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType

Place: TypeAlias = str | int | Device | None
Sizes: TypeAlias = int | Iterable[int]
Thin = TypeVar("Thin", bound="Layer")


def blank(shape: Iterable[int], device: Place, dtype: DType | None) -> Parameter:
    """A parameter for `reset_parameters` to fill."""
    return Parameter(creation.empty(tuple(shape), device=device, dtype=dtype))


def spread(sizes: Any, count: int) -> tuple[Any, ...]:
    """One size for each of `count` dimensions."""
    return tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * count


class Layer(Module):
    """A module whose settings `jit` does not freeze: changing one makes the next call trace again."""

    _function: ClassVar[Callable[..., Any]]  # read it from the class, which does not bind it
    _settings: ClassVar[tuple[str, ...]] = ()  # the attributes that are `_function`'s keywords
    _text: ClassVar[str | None] = None  # a format for `extra_repr`, which otherwise names each setting

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name, value)
        if old is not value and not (type(old) is type(value) is float and old == value):
            self._standing.changes += 1
        super().__setattr__(name, value)

    def _run(self, *operands: Any, **more: Any) -> Tensor:
        settings = {name: getattr(self, name) for name in self._settings}
        return type(self)._function(*operands, **settings, **more)  # type: ignore[no-any-return]

    def _listed(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)

    def _unless(self, **defaults: object) -> str:
        """The settings that differ from these, each after a comma."""
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        return "".join(f", {self._listed(name)}" for name in changed)

    def extra_repr(self) -> str:
        if self._text is not None:
            return self._text.format_map(vars(self))
        return self._listed(*[name for name in self._settings if name != "inplace" or self.inplace])


class Unary(Layer):
    """A function of one tensor and the settings."""

    def forward(self, input: Tensor) -> Tensor:
        return self._run(input)


@dataclass_transform(eq_default=False)
def settings(cls: type[Thin]) -> type[Thin]:
    """Make the class's annotations its constructor's arguments, and its `_settings`."""
    dataclasses.dataclass(cls, eq=False, repr=False, match_args=False)
    cls.__init__ = typed(cls.__init__)  # type: ignore[method-assign]
    cls._settings = tuple(field.name for field in dataclasses.fields(cls))  # type: ignore[arg-type]
    # A default would hide a buffer of that name, and tools that walk dataclasses should leave a layer whole.
    for name in (*cls._settings, "__dataclass_fields__", "__dataclass_params__"):
        if name in vars(cls):
            delattr(cls, name)
    return cls
