"""Saying in plain words why pydantic refused some named values."""

from pydantic import BaseModel, ValidationError


def first_problem(error: ValidationError, model: type[BaseModel]) -> tuple[str, str]:
    """The name that is at fault, and what is wrong with it."""
    # A misspelt name is also a missing one; the spelling is the more useful to hear of.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    match first["type"]:
        case "extra_forbidden":
            problem = f"unknown name; choose from {', '.join(model.model_fields)}"
        case "missing":
            problem = "is required"
        case "literal_error":
            problem = f"{first['input'][:80]!r} is not one of {first['ctx']['expected']}"
        case _:
            problem = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return str(first["loc"][0]), problem
