"""Building a plugin from its factory and the ``args`` of the configuration."""

from __future__ import annotations

import dataclasses
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import attrs

from karmada_sched.errors import ConfigError, PluginError, brief, describe, suggest
from karmada_sched.framework.calls import call_plugin
from karmada_sched.model.quantity import Quantity

if TYPE_CHECKING:
    import cattrs


def build_plugin(name: str, factory: Any, args: Mapping[str, Any]) -> object:
    """Make the plugin.

    A dataclass or an attrs class takes `args` as its fields. Any other callable takes nothing, or
    one argument annotated with such a class. Anything else is the plugin already.
    """
    try:
        return call_plugin(name, "construction", lambda: _build(factory, args), factory)
    except PluginError as error:
        raise ConfigError(f"plugin {name}: {error.problem}") from error.__cause__


def _build(factory: Any, args: Mapping[str, Any]) -> object:
    is_factory = inspect.isclass(factory) or inspect.isroutine(factory)
    args_class = _args_class(factory) if is_factory else None
    if args_class is None:
        if args:
            why = "" if is_factory else " from the configuration, being given ready-made"
            raise ConfigError(f"takes no arguments{why}, but got {', '.join(args)}")
        return factory() if is_factory else factory
    _check_ancestors(args_class)
    settings = _read_fields(args_class, args)
    return settings if args_class is factory else factory(settings)


def _args_class(factory: Any) -> type | None:
    if _has_fields(factory):
        return factory
    hints = typing.get_type_hints(factory.__init__ if inspect.isclass(factory) else factory)
    hints.pop("return", None)
    first = next(iter(hints.values()), None)
    return first if _has_fields(first) else None


def _check_ancestors(cls: type) -> None:
    """A dataclass's constructor does not set the fields that it inherits from an attrs class."""
    if "__dataclass_fields__" not in vars(cls) or hasattr(cls, "__post_init__"):
        return
    own = {field.name for field in dataclasses.fields(cls)}
    for base in filter(attrs.has, cls.__mro__[1:]):
        if not own.issuperset(attrs.fields_dict(base)):
            raise ConfigError(
                f"a dataclass cannot inherit the fields of the attrs class {base.__name__}; "
                "write @attrs.frozen in place of @dataclass"
            )


def _has_fields(cls: Any) -> TypeGuard[type]:
    return inspect.isclass(cls) and (attrs.has(cls) or dataclasses.is_dataclass(cls))


class _Argument(NamedTuple):
    keyword: str
    field: str
    is_required: bool


def _arguments(cls: type) -> list[_Argument]:
    """Those of a class with fields. Its nearest decorated ancestor has made its constructor."""
    for each in cls.__mro__:
        if "__attrs_attrs__" in vars(each):
            fields = (field for field in attrs.fields(each) if field.init)
            return [_Argument(f.alias, f.name, f.default is attrs.NOTHING) for f in fields]
        if "__dataclass_fields__" in vars(each):
            return [
                _Argument(f.name, f.name, f.default is f.default_factory is dataclasses.MISSING)
                for f in dataclasses.fields(each)
                if f.init
            ]
    return []


def _camel_case(name: str) -> str:
    return re.sub(r"_([a-z0-9])", lambda match: match[1].upper(), name)


def _converter() -> cattrs.Converter:
    """A converter that checks values. By default cattrs coerces, reading "false" as true."""
    import cattrs  # slow to load, and only arguments need it
    from cattrs.cols import is_sequence, list_structure_factory

    converter = cattrs.Converter(detailed_validation=False)

    def expect(words: str, *accepted: type) -> Callable[[Any, Any], Any]:
        def check(value: Any, wanted: Any) -> Any:
            if type(value) not in accepted:
                raise ConfigError(f"expected {words}, got {brief(value)}")
            return wanted(value)

        return check

    def read_list(wanted: Any) -> Callable[[Any, Any], Any]:
        container = typing.get_origin(wanted) or wanted
        read_items = list_structure_factory(wanted, converter)

        def read(value: Any, _: Any) -> Any:
            items = read_items(expect("a list", list, tuple)(value, list), wanted)
            return items if container is list else tuple(items)

        return read

    converter.register_structure_hook_factory(is_sequence, read_list)
    converter.register_structure_hook_factory(
        _has_fields, lambda cls: lambda value, _: _read_fields(cls, value, converter)
    )
    checks: dict[type, Callable[[Any, Any], Any]] = {
        bool: expect("true or false", bool),
        int: expect("a whole number", int),
        float: expect("a number", int, float),
        str: expect("a string", str),
        Quantity: lambda value, _: Quantity.parse(value),
    }
    for exact, check in checks.items():
        converter.register_structure_hook(exact, check)
    return converter


def _read_fields(cls: type, values: Any, converter: cattrs.Converter | None = None) -> object:
    if not isinstance(values, Mapping):
        raise ConfigError(f"expected a mapping, got {brief(values)}")
    fields = {
        _camel_case(each.keyword): each
        for each in _arguments(cls)
        if not each.field.startswith("_")
    }
    hints = typing.get_type_hints(cls) if values else {}
    given = {}
    for key, value in values.items():
        if (field := fields.get(_camel_case(key))) is None:
            raise ConfigError(f"unknown argument {brief(key)}{suggest(key, fields)}")
        if value is None:
            continue
        converter = converter or _converter()  # slow to make, and most plugins get no arguments
        try:
            given[field.keyword] = converter.structure(value, hints.get(field.field, Any))
        except Exception as error:
            raise ConfigError(f"argument {key}: {describe(error)}") from error
    for key, field in fields.items():
        if field.is_required and field.keyword not in given:
            raise ConfigError(f"argument {key} is required; give it under pluginConfig")
    return cls(**given)
