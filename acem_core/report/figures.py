"""A run's metrics as the report lists them: each with what it means."""

from collections.abc import Mapping
from typing import NamedTuple


class Figure(NamedTuple):
    key: str
    title: str
    format: str
    meaning: str


SHARE, COUNT, MEAN, SCORE = "{:.1%}", "{:,.0f}", "{:.1f}", "{:z.2f}"
HEADLINE = (
    Figure("test/accuracy", "Accuracy", SHARE, "of the test images get the right class"),
    Figure("blackbox/accuracy", "Black box", SHARE, "for comparison, without concepts"),
    Figure("concepts/count", "Concepts", COUNT, "visual patterns that count towards a class"),
    Figure(
        "trust/shuffled_accuracy",
        "With the wrong concepts",
        SHARE,
        "accuracy on another image's concepts; near chance ({chance:.1%}) means that they decide",
    ),
)
DETAILS = (
    Figure("test/balanced_accuracy", "Balanced accuracy", SHARE, "Each class counted equally."),
    Figure(
        "trust/chance_accuracy", "Chance", SHARE, "What guessing gets, at the model's class rates."
    ),
    Figure(
        "trust/hard_accuracy",
        "With yes-or-no concepts",
        SHARE,
        "Far below the accuracy would mean that the class hides in shades of probability.",
    ),
    Figure(
        "trust/deletion_drop",
        "Region blanked",
        SCORE,
        "How far a concept's probability falls. High means that the outlines are honest.",
    ),
    Figure(
        "trust/deletion_control",
        "Elsewhere blanked",
        SCORE,
        "The same for an equal area elsewhere. It should be near 0.",
    ),
    Figure("concepts/per_decision", "Concepts an image", MEAN, "Present in an average image."),
    Figure("concepts/per_class", "Concepts a class", MEAN, "Used in an average class's score."),
    Figure(
        "concepts/shared",
        "Shared concepts",
        SHARE,
        "Common in two or more classes. The rest each stand for one class, or are rare.",
    ),
    Figure("concepts/area", "Region size", SHARE, "Of the image, for an average concept."),
    Figure("concepts/in_box", "On the object", SHARE, "Of a region, inside the object's box."),
    Figure(
        "concepts/part_purity",
        "Same part",
        SHARE,
        "How often a concept lies on its commonest annotated part.",
    ),
    Figure(
        "concepts/matched_f1",
        "Match with true concepts",
        SCORE,
        "F1 against the data set's annotations. 1 is perfect.",
    ),
    Figure(
        "test/cas",
        "Concept alignment",
        SCORE,
        "Whether images that share a true concept are represented alike. 1 is perfect.",
    ),
)


def present(figures: tuple[Figure, ...], metrics: Mapping[str, float]) -> list[tuple[Figure, str]]:
    chance = metrics.get("trust/chance_accuracy")
    return [
        (f._replace(meaning=f.meaning.format(chance=chance)), f.format.format(metrics[f.key]))
        for f in figures
        if f.key in metrics
    ]
