"""The base of options models, which AUDITOR_* variables fill."""

from typing import Any, Literal, get_origin

from pydantic import Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """The base of every command's options. Its docstring is the command's help.

    A list is a repeated flag, or a comma-separated variable.
    """

    model_config = SettingsConfigDict(
        env_prefix="AUDITOR_", env_ignore_empty=True, enable_decoding=False, extra="ignore"
    )

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: object, info: ValidationInfo) -> object:
        is_choice = get_origin(cls.model_fields[str(info.field_name)].annotation) is Literal
        return value.lower() if is_choice and isinstance(value, str) else value


def as_typed(default: str, description: str) -> Any:
    """A field whose default is text, as a user would type it."""
    return Field(default, description=description, validate_default=True)
