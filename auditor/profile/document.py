"""Reading and writing a profile's YAML."""

import re
from typing import Any

import yaml

from auditor.profile.mistakes import ProfileFault

#: The most values and characters in one profile, counting an alias each time it is used.
MAX_VALUES = 50_000
MAX_CHARACTERS = 1024 * 1024

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """YAML without its surprises: keys are text, `off` and dates are words, no key repeats."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ProfileFault(f"line {line}: a value that starts with {{ or [ needs quotes")
            if key.value in seen:
                raise ProfileFault(f"line {line}: {key.value} is given twice; keep one")
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}

    def word_or_truth(self, node: yaml.ScalarNode) -> object:
        return {"true": True, "false": False}.get(node.value.lower(), node.value)


_Loader.add_constructor(_TAG + "bool", _Loader.word_or_truth)
_Loader.add_constructor(_TAG + "timestamp", _Loader.word_or_truth)


def _check_size(root: yaml.Node) -> None:
    """A few nested aliases can stand for billions of values."""
    values, characters = [root], 0
    for node in values:
        if isinstance(node, yaml.MappingNode):
            values += (value for _, value in node.value)
            characters += sum(len(key.value) for key, _ in node.value)
        elif isinstance(node, yaml.SequenceNode):
            values += node.value
        else:
            characters += len(node.value)
        if len(values) >= MAX_VALUES:
            raise ProfileFault(
                f"it holds more than {MAX_VALUES} values; does an alias refer to itself?"
            )
        if characters > MAX_CHARACTERS:
            raise ProfileFault(
                f"its aliases stand for more than {MAX_CHARACTERS >> 20} MiB of text"
            )


def read_yaml(text: str) -> dict[str, Any]:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise ProfileFault("a profile is a mapping with `routes` and `store`, or `extends`")
        _check_size(root)
        data: dict[str, Any] = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "indent with spaces, and quote a value that holds { [ ` ! or a colon"
        raise ProfileFault(f"line {line}: {error.problem}; {advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ProfileFault("it is not YAML: " + re.sub(r"\s+", " ", str(error))) from None
    return data


def write_yaml(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)
