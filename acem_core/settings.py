"""The base of everything that a recipe configures."""

from pathlib import Path
from typing import Any, ClassVar, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from acem_core.errors import nearest

SAVED = "saved"
"""The validation context for options read from a saved model."""


class Stated(str):
    """Text from a recipe that remembers its file's folder, in case it turns out to be a path."""

    folder: Path


class StatedNumber(int):
    """Likewise: a folder may be named `2024`."""

    folder: Path


def stated_in(folder: Path, value: str | int) -> Stated | StatedNumber:
    stated = Stated(value) if isinstance(value, str) else StatedNumber(value)
    stated.folder = folder
    return stated


class Settings(BaseModel):
    """Frozen options. Unknown ones are errors, and paths become absolute."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    must_exist: ClassVar[tuple[str, ...]] = ()
    """The path options that name something to read. A saved model no longer needs them."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _anchor_paths(
        cls, stated: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        if isinstance(stated, StatedNumber):
            kind = cls.model_fields[str(info.field_name)].annotation
            is_path = Path in (kind, *get_args(kind))
            stated = stated_in(stated.folder, str(stated)) if is_path else int(stated)
        value = _anchored(handler(stated), stated)
        needed = info.field_name in cls.must_exist and info.context != SAVED
        if needed and value is not None and not value.exists():
            raise ValueError(f"{value} does not exist.")
        return value

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_names(cls, stated: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return handler(stated)
        except ValidationError as error:
            details = [_with_suggestion(found, cls) for found in error.errors()]
            raise ValidationError.from_exception_data(cls.__name__, details) from None


def _anchored(value: Any, stated: Any) -> Any:
    if isinstance(value, Path):
        folder = stated.folder if isinstance(stated, Stated) else Path.cwd()
        return (folder / value.expanduser()).resolve()
    if type(value) in (list, tuple) and isinstance(stated, list) and len(value) == len(stated):
        return type(value)(map(_anchored, value, stated))
    return value


def _with_suggestion(error: ErrorDetails, model: type[BaseModel]) -> InitErrorDetails:
    kind, message = error["type"], error["msg"].removeprefix("Value error, ")
    if kind == "extra_forbidden" and len(error["loc"]) == 1:
        kind = "unknown_option"
        message = f"Unknown option. {nearest(str(error['loc'][0]), model.model_fields)}"
    custom = PydanticCustomError(kind, "{message}", {"message": message})
    return InitErrorDetails(type=custom, loc=error["loc"], input=error["input"])
