"""From a name or a file to a `Profile`, or to one line that says what to mend."""

import hashlib
import re
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from auditor.profile.compiled import Profile
from auditor.profile.document import read_yaml, write_yaml
from auditor.profile.mistakes import ProfileFault, suggest
from auditor.profile.schema import Description
from auditor.util.errors import UsageError

MAX_PROFILE = 256 * 1024

_BUILTIN = Path(__file__).with_name("builtin")
_ADVICE = {
    "missing": "this key is required",
    "too_short": "give at least one",
    "string_type": "write text here, in quotes if it starts with [ { or a digit",
    "model_type": "write `key: value` lines here",
    "dict_type": "write `key: value` lines here",
    "tuple_type": "write a list here, with `- ` before each item",
}


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _BUILTIN.glob("*.yaml"))


def _builtin_text(name: str) -> str:
    return (_BUILTIN / f"{name}.yaml").read_text(encoding="utf-8")


def load_profile(name_or_path: str) -> Profile:
    name = name_or_path.strip().lower()
    if name in builtin_names():
        return _parse(_builtin_text(name), name, builtin=True)
    try:
        with Path(name_or_path).expanduser().open(encoding="utf-8-sig") as file:
            return parse_profile(file.read(MAX_PROFILE + 1), name_or_path)
    except FileNotFoundError:
        advice = suggest(name, builtin_names())
        raise UsageError(f"{name_or_path}: no such file or built-in profile; {advice}") from None
    except OSError as error:
        raise UsageError(f"{name_or_path}: cannot read the profile: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name_or_path}: not UTF-8 text; save the profile as UTF-8") from None


def parse_profile(text: str, label: str) -> Profile:
    """`label` names the text in errors, and names the profile if it has no `name`."""
    return _parse(text, label, builtin=False)


def _parse(text: str, label: str, *, builtin: bool) -> Profile:
    try:
        if len(text) > MAX_PROFILE:
            raise ProfileFault(f"a profile is at most {MAX_PROFILE // 1024} KiB; is this one?")
        data = _extended(read_yaml(text))
        spec = _validated(data)
        name = spec.name or re.sub(r"[^\w.-]+", "-", Path(label).stem)[:64] or "profile"
        meaning = spec.model_dump_json(exclude={"name", "about"}, exclude_defaults=True)
        digest = hashlib.sha256(meaning.encode()).hexdigest()[:12]
        whole = text if builtin else write_yaml({"name": name} | _without(data, "name"))
        return Profile(spec, name, whole, digest, builtin)
    except ProfileFault as fault:
        raise UsageError(f"{label}: {fault}") from None
    except RecursionError:
        raise UsageError(f"{label}: nested too deeply to be a profile") from None


def _without(data: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name != key}


def _extended(data: dict[str, Any]) -> dict[str, Any]:
    base, own = data.get("extends"), _without(data, "extends")
    if base is None:
        return _merged({}, own)
    if str(base).lower() not in builtin_names():
        advice = suggest(base, builtin_names())
        raise ProfileFault(f"no built-in profile {base}; {advice}", "extends")
    inherited = read_yaml(_builtin_text(str(base).lower()))
    if isinstance(own.get("store"), dict) and "attempt" in own["store"]:
        # It is the first value of the inherited counter, and may be a retry's value in another.
        inherited["store"].pop("first_attempt", None)
    merged = _merged(inherited, own)
    if isinstance(own.get("routes"), dict):
        # Among routes with one path the first that fits wins, so a file's new ones go first.
        routes = merged["routes"].items()
        merged["routes"] = dict(sorted(routes, key=lambda item: item[0] in inherited["routes"]))
    return merged


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, anything else replaces, and null removes."""
    merged = dict(base)
    for key, value in own.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged


def _keys_at(place: tuple[str | int, ...]) -> list[str]:
    """The keys that the language allows at a place in a profile."""
    model: type[BaseModel] = Description
    steps = iter(place)
    for step in steps:
        inner = [model.model_fields[step].annotation] if isinstance(step, str) else []
        for annotation in inner:
            if getattr(annotation, "__origin__", None) is dict:
                next(steps)
            if isinstance(annotation, type) and issubclass(annotation, BaseModel):
                model = annotation
            inner += get_args(annotation)
    return list(model.model_fields)


def _validated(data: dict[str, Any]) -> Description:
    try:
        return Description.model_validate(data)
    except ValidationError as errors:
        # A misspelt key is also a missing one; the spelling is the more useful to hear of.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    place = error["loc"]
    if error["type"] == "extra_forbidden":
        message = f"unknown key; {suggest(place[-1], _keys_at(place[:-1]))}"
    elif error["type"] == "literal_error":
        choices = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        message = f"{error['input']!r} is not known; {suggest(error['input'], choices)}"
    elif error["type"] == "string_pattern_mismatch":
        is_path = place == ("prefix",)
        message = "write a path, such as /api" if is_path else "use letters, digits and - only"
    else:
        message = _ADVICE.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    raise ProfileFault(message, *_as_written(data, place))


def _as_written(data: Any, place: tuple[str | int, ...]) -> list[str | int]:
    """Leave out the index that pydantic gives to one item written in place of a list."""
    steps = []
    for step in place:
        if isinstance(step, int) and isinstance(data, list):
            data = data[step]
        elif isinstance(step, str) and step != "[key]":
            data = data.get(step) if isinstance(data, dict) else None
        else:
            continue
        steps.append(step)
    return steps
