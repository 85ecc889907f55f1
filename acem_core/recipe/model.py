"""The validated recipe."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import yaml
from pydantic import (
    Field,
    GetCoreSchemaHandler,
    PrivateAttr,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import core_schema

from acem_core.components import kinds
from acem_core.components.registry import Registry, installed
from acem_core.errors import AcemError, nearest
from acem_core.recipe import sections
from acem_core.recipe.layers import Overrides, RecipeSource, stack
from acem_core.settings import Settings


class RecipeError(AcemError):
    def __init__(self, mistakes: dict[str, str]) -> None:
        super().__init__(mistakes)
        self.mistakes = mistakes
        """What is wrong, by dotted key."""

    def __str__(self) -> str:
        count = "a mistake" if len(self.mistakes) == 1 else f"{len(self.mistakes)} mistakes"
        return "\n  ".join([f"The recipe has {count}:", *self.lines])

    @property
    def lines(self) -> list[str]:
        return [f"{key}: {said}" for key, said in self.mistakes.items()]


class _Choice:
    """Marks a field whose `use:` picks a component of the field's kind."""

    def __get_pydantic_core_schema__(
        self, base: type[kinds.Component], handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        def validate(stated: Any, info: ValidationInfo) -> kinds.Component:
            if isinstance(stated, base):
                return stated
            registry: Registry = info.context or installed()
            options = dict(stated) if isinstance(stated, Mapping) else {"use": stated}
            use = options.pop("use", None)
            if isinstance(use, type) and issubclass(use, base):
                return use.model_validate(options)
            if isinstance(use, type | kinds.Component) and hasattr(use, "kind"):
                raise ValueError(f"That component's kind is {use.kind}, not {base.kind}.")
            if not isinstance(use, str):
                names = ", ".join(sorted(entry.name for entry in registry.of_kind(base.kind)))
                raise ValueError(f"Say which {base.kind} to use: `{{use: NAME}}`, one of {names}.")
            try:
                return registry.component(base.kind, use).model_validate(options)
            except AcemError as error:
                raise ValueError(str(error)) from None

        def dump(component: kinds.Component, info: SerializationInfo) -> dict[str, Any]:
            registry: Registry = info.context or installed()
            return {"use": registry.reference(type(component))} | component.model_dump(mode="json")

        return core_schema.with_info_plain_validator_function(
            validate,
            json_schema_input_schema=core_schema.dict_schema(
                metadata={"pydantic_js_extra": {"kind": base.kind}}
            ),
            serialization=core_schema.plain_serializer_function_ser_schema(dump, info_arg=True),
        )


C = TypeVar("C", bound=kinds.Component)
Chosen: TypeAlias = Annotated[C, _Choice()]


class ConceptSettings(Settings):
    source: Literal["discovered", "annotated", "random"] = Field(
        "discovered",
        description="`annotated` trains on the data set's true concepts; `random` is a control.",
    )
    count: Annotated[int, Field(ge=1)] | Literal["auto"] = Field(
        "auto", description="How many concepts the clusters of all classes are merged into."
    )
    labelling: Literal["any_class", "own_class"] = Field(
        "any_class",
        description="Test a training image against the spheres of all classes, or only its own.",
    )
    images_per_class: int = Field(40, ge=1, description="Training images a class for discovery.")
    radius_quantile: float = Field(
        1.0, gt=0, le=1, description="The share of a cluster's members that its sphere holds."
    )
    aggregator: Chosen[kinds.Clusterer] = Field(description="Merges clusters across classes.")


class Recipe(Settings):
    dataset: Chosen[kinds.Dataset] = Field(description="The labelled images.")
    images: sections.ImageSettings = Field(default_factory=sections.ImageSettings)
    segmenter: Chosen[kinds.Segmenter] = Field(description="Cuts each image into segments.")
    space: Chosen[kinds.Space] = Field(description="Embeds the segments.")
    clusterer: Chosen[kinds.Clusterer] = Field(description="Groups the segments of each class.")
    filters: list[Chosen[kinds.Filter]] = Field(description="Drop or trim clusters, in order.")
    concepts: ConceptSettings
    encoder: Chosen[kinds.Encoder] = Field(description="Embeds the whole image.")
    head: Chosen[kinds.Head] = Field(description="Predicts the concepts and the class.")
    blackbox: Chosen[kinds.Head] = Field(description="The head without concepts to compare with.")
    training: sections.TrainingSettings = Field(default_factory=sections.TrainingSettings)
    evaluation: sections.EvaluationSettings = Field(default_factory=sections.EvaluationSettings)
    compute: sections.ComputeSettings = Field(default_factory=sections.ComputeSettings)
    tracking: sections.TrackingSettings = Field(default_factory=sections.TrackingSettings)
    seed: int = Field(0, ge=0, lt=2**32, description="Fixes all but the data set's samples.")
    variants: dict[str, dict[str, Any]] = Field(
        {}, exclude=True, description="Named sets of overrides, which `acem compare` runs."
    )

    _registry: Registry = PrivateAttr(default_factory=installed)
    _name: str = PrivateAttr("recipe")

    @field_validator("blackbox")
    @classmethod
    def _needs_no_concepts(cls, head: kinds.Head) -> kinds.Head:
        if head.has_concepts or "segments" in head.reads:
            raise ValueError(f"'{head.name}' has concepts or reads segments; a black box does not.")
        return head

    @property
    def registry(self) -> Registry:
        return self._registry

    @property
    def name(self) -> str:
        return self._name

    @property
    def components(self) -> list[kinds.Component]:
        blocks = [value for _, value in self if isinstance(value, kinds.Component)]
        return [*blocks, *self.filters, self.concepts.aggregator]

    def filled(self) -> dict[str, Any]:
        """Every option with its value, defaults included."""
        return self.model_dump(mode="json", context=self._registry)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.filled(), sort_keys=False, allow_unicode=True)


def load_recipe(
    source: RecipeSource,
    overrides: Overrides = (),
    components: Iterable[type[kinds.Component]] = (),
) -> Recipe:
    """Read, combine and check a recipe. One error lists every mistake."""
    registry = installed().including(components)
    values = stack(source, overrides, registry)
    registry = registry.including(_classes(values))
    try:
        recipe = Recipe.model_validate(values, context=registry)
    except ValidationError as error:
        raise RecipeError(_mistakes(error)) from None
    recipe._registry = registry
    recipe._name = "recipe" if isinstance(source, Mapping) else Path(source).stem
    return recipe


def _classes(value: object) -> Iterator[type[kinds.Component]]:
    if isinstance(value, kinds.Component):
        yield type(value)
    elif isinstance(value, type) and issubclass(value, kinds.Component):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _classes(item)


def _mistakes(error: ValidationError) -> dict[str, str]:
    mistakes: dict[str, list[str]] = {}
    for found in error.errors():
        # pydantic adds the name of each alternative that it tried for a union.
        steps = [str(step) for step in found["loc"]]
        path = ".".join(step for step in steps if "[" not in step and "constrained-" not in step)
        message = found["msg"].rstrip(".?") + ("?" if found["msg"].endswith("?") else ".")
        if found["type"] == "literal_error" and isinstance(found["input"], str):
            hint = nearest(found["input"], message.split("'")[1::2])
            message += f" {hint}" if hint.endswith("?") else ""
        mistakes.setdefault(path, []).append(message)
    return {path: " Or: ".join(dict.fromkeys(said)) for path, said in mistakes.items()}
