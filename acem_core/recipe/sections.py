"""The parts of a recipe that are plain settings, not components."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from acem_core.settings import Settings

Side = Annotated[int, Field(ge=8, le=4096)]


class ImageSettings(Settings):
    size: tuple[Side, Side] = Field(
        (224, 224),
        description="The working size that images are stretched to: a side, or [height, width].",
        json_schema_extra={"type": ["array", "integer"]},
    )
    skip_damaged: bool = Field(
        False, description="Leave out images that cannot be read, instead of stopping."
    )

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, size: Any) -> Any:
        return size if isinstance(size, list | tuple) else (size, size)


class TrainingSettings(Settings):
    """Shared by the head and the black box, so that both get the same effort."""

    epochs: int = Field(100, ge=1, description="The most passes over the training images.")
    batch_size: int = Field(128, ge=2, description="Images a step.")
    learning_rate: float = Field(3e-3, gt=0, description="AdamW's peak rate, on a cosine schedule.")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's weight decay.")
    patience: int = Field(
        10, ge=1, description="Stop after this many epochs without a lower validation loss."
    )
    balance: bool = Field(
        True, description="Weight the class loss so that rare classes count as much as common ones."
    )


class EvaluationSettings(Settings):
    cas: bool = Field(True, description="Compute CAS where the data has true concepts.")
    sample: int = Field(
        48, ge=0, description="Test images for the measures that rerun a network; 0 skips them."
    )


class ComputeSettings(Settings):
    device: str = Field(
        "auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="`auto`, `cpu` or `cuda[:N]`."
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="Of frozen networks. `auto` is bfloat16 where the hardware has it."
    )
    workers: int | None = Field(
        None, ge=1, description="Parallel workers for the per-image work; by default one a core."
    )
    executor: Literal["auto", "threads", "processes", "ray"] = Field(
        "auto",
        description="What runs the per-image work. `auto` is threads on a CPU, and processes that "
        "feed the GPU on CUDA. `ray` uses the cluster at `RAY_ADDRESS`.",
    )


class TrackingSettings(Settings):
    enabled: bool = Field(True, description="Log the run to MLflow.")
    experiment: str = Field("acem", min_length=1, description="The MLflow experiment.")
    run_name: str | None = Field(None, description="By default, the recipe's name.")
    tags: dict[str, str] = Field({}, description="MLflow tags.")
    upload_images: bool = Field(
        False, description="Send pictures made from your images to a remote MLflow store too."
    )

    @field_validator("tags", mode="before")
    @classmethod
    def _flags_as_text(cls, tags: Any) -> Any:
        if not isinstance(tags, dict):
            return tags
        return {k: str(v).lower() if isinstance(v, bool) else v for k, v in tags.items()}
