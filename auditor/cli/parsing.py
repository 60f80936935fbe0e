"""Turns a settings model into a command line: flags first, then AUDITOR_* variables."""

import argparse
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from auditor.util.errors import UsageError
from auditor.util.settings import Settings


@dataclass(frozen=True)
class Positional:
    """Marks a field, in `Annotated`, as an argument with no flag."""

    metavar: str


S = TypeVar("S", bound=Settings)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def comma_separated(value: object) -> object:
    """A `BeforeValidator` for list options."""
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return value


def _positional(field: FieldInfo) -> Positional | None:
    return next((mark for mark in field.metadata if isinstance(mark, Positional)), None)


def _label(name: str, field: FieldInfo) -> str:
    mark = _positional(field)
    return mark.metavar if mark else "--" + name.replace("_", "-")


def _declare(parser: argparse.ArgumentParser, name: str, field: FieldInfo) -> None:
    text = field.description or ""
    if field.is_required():
        text += " (required)"
    elif field.default and field.default_factory is None:
        text += f" (default: {field.default})"
    spec: dict[str, Any] = {"help": text.replace("%", "%%"), "default": None}
    many = get_origin(field.annotation) is list
    if mark := _positional(field):
        parser.add_argument(name, metavar=mark.metavar, nargs="*" if many else "?", **spec)
        return
    if field.annotation is bool:
        spec["action"] = "store_true"
    elif many:
        spec["action"] = "append"
    elif get_origin(field.annotation) is Literal:
        spec["metavar"] = "|".join(get_args(field.annotation))
    parser.add_argument(_label(name, field), **spec)


def _usage(fields: dict[str, FieldInfo]) -> str:
    """Only what must be given. Argparse would list every option, and all as optional."""
    flags, positionals = [], []
    for name, field in fields.items():
        if mark := _positional(field):
            positionals.append(mark.metavar + "..." * (get_origin(field.annotation) is list))
        elif field.is_required():
            flags.append(f"{_label(name, field)} {name.upper()}")
    return " ".join(["%(prog)s", *flags, "[OPTIONS]", *positionals])


def parse(model: type[S], prog: str, arguments: list[str]) -> S:
    """Everything after `--` goes to the last positional field, untouched."""
    fields = model.model_fields
    parser = _Parser(prog=prog, usage=_usage(fields), description=model.__doc__, allow_abbrev=False)
    for name, field in fields.items():
        _declare(parser, name, field)
    positionals = [name for name, field in fields.items() if _positional(field)]
    cut = arguments.index("--") if "--" in arguments and positionals else len(arguments)
    given = vars(parser.parse_intermixed_args(arguments[:cut]))
    if rest := arguments[cut + 1 :]:
        given[positionals[-1]] = [*(given[positionals[-1]] or ()), *rest]
    try:
        return model(**{name: value for name, value in given.items() if value not in (None, [])})
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        if not first["loc"]:
            raise UsageError(message) from None
        name = str(first["loc"][0])
        label = _label(name, fields[name])
        if first["type"] == "missing":
            raise UsageError(f"{label} is required (see {prog} --help)") from None
        if given[name] in (None, []):
            label = f"AUDITOR_{name.upper()}"
        raise UsageError(f"{label}: {message}") from None
