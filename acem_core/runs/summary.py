"""A run's figures in plain words."""

from collections.abc import Mapping

FEW_IMAGES = 100
DOMINANT = 0.7
ROUNDING_COST = 0.1
WIDE_REGION = 0.5


def summarise(metrics: Mapping[str, float]) -> list[str]:
    accuracy, baseline = metrics["test/accuracy"], metrics["blackbox/accuracy"]
    sentences = [
        f"The model gets {accuracy:.1%} of {metrics['data/test']:,.0f} test images right. "
        f"The black box, without concepts, gets {baseline:.1%}."
    ]
    if metrics["data/test"] < FEW_IMAGES:
        step = 1 / metrics["data/test"]
        sentences.append(f"With so few images these figures are rough: each counts {step:.0%}.")
    if abs(gap := accuracy - metrics["test/balanced_accuracy"]) > 0.05:
        sentences.append(
            f"It does worse on the {'rare' if gap > 0 else 'common'} classes: with each class "
            f"counted equally, it gets {metrics['test/balanced_accuracy']:.1%}."
        )
    if (majority := metrics.get("test/majority_accuracy", -1)) > min(accuracy - 0.05, DOMINANT):
        sentences.append(f"Always naming the commonest class would get {majority:.1%}.")
    if "concepts/count" not in metrics:
        return [*sentences, "This model has no concepts, so it explains nothing."]
    count = metrics["concepts/count"]
    sentences += [
        f"It uses {count:.0f} concept{'s' * (count != 1)}, and sees "
        f"{metrics['concepts/per_decision']:.1f} in an average image.",
        _reliance(metrics),
        f"With each concept rounded to yes or no, it gets {metrics['trust/hard_accuracy']:.1%}.",
    ]
    if accuracy - metrics["trust/hard_accuracy"] > ROUNDING_COST:
        sentences.append("So it leans on shades of its concepts that a person cannot check.")
    if metrics.get("concepts/area", 0) > WIDE_REGION:
        sentences.append(
            f"A concept's region covers {metrics['concepts/area']:.0%} of the image, so it says "
            "little about where to look."
        )
    if "trust/deletion_drop" in metrics:
        sentences.append(
            f"Blanking a concept's region {_lowers(metrics['trust/deletion_drop'])}; blanking as "
            f"much elsewhere {_lowers(metrics['trust/deletion_control'])}."
        )
    if "intervene/full_accuracy" in metrics:
        sentences.append(
            f"With its concepts set to the truth, it gets {metrics['intervene/full_accuracy']:.1%}."
        )
    return sentences


def _lowers(drop: float) -> str:
    return f"{'raises' if round(drop, 2) < 0 else 'lowers'} its probability by {abs(drop):.2f}"


def _reliance(metrics: Mapping[str, float]) -> str:
    accuracy, shuffled = metrics["test/accuracy"], metrics["trust/shuffled_accuracy"]
    chance = metrics["trust/chance_accuracy"]
    evidence = f"given another image's concept values it gets {shuffled:.1%} (chance: {chance:.1%})"
    if accuracy < chance + 0.05:
        return f"It is hardly better than chance, so its concepts explain little: {evidence}."
    lost = (accuracy - shuffled) / (accuracy - chance)
    if lost >= 0.85:
        return f"Its concepts carry the decision: {evidence}."
    if lost >= 0.25:
        return f"It relies only partly on its concepts: {evidence}."
    return f"It hardly relies on its concepts, so do not trust its explanations: {evidence}."
