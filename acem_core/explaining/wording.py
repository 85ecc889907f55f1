"""The sentences of an explanation."""

from acem_core.explaining.account import percent
from acem_core.model.model import Model

FAINT = 0.1
"""A concept less probable than this counts as not found, and is not marked on the photo."""
_LEVELS = ((0.6, "found"), (0.4, "unsure"), (FAINT, "faint"))


def status(value: float, was_set: bool) -> str:
    if was_set:
        return "set to " + {0.0: "absent", 1.0: "present"}.get(value, percent(value))
    word = next((word for least, word in _LEVELS if round(value, 2) >= least), "not found")
    return f"{word} ({percent(value)})"


def subject(model: Model) -> str:
    head = f"“{model.name}” ({model.classifier.head.name} head)"
    if not model.concepts:
        return f"This is the decision of the black box {head}."
    return f"This explains the concept model {head}, not the black box it is compared with."


def total(model: Model, listed: list[float], everything: float, score: float) -> str:
    """`listed` are the contributions that are shown, and `everything` is the sum of all."""
    if not model.concepts:
        return "This model has no concepts, so it cannot say why."
    if not listed:
        return f"No concept that it knows was found, so none explains its score of {score:z.1f}."
    shown = sum(listed)
    rest = "the class's starting score" if model.module.exact else "not due to any concept"
    return (
        f"Its score is {score:z.1f}: these concepts {shown:+z.1f}, all others "
        f"{everything - shown:+z.1f}, {rest} {score - everything:+z.1f}."
    )


def why_not(
    lead: float, explained: float, favouring: dict[str, list[str]], forced: set[str], missing: bool
) -> str:
    """`explained` is the part of the lead that the concepts account for. `favouring` gives, for
    the predicted class and then its rival, the marks of the concepts that count more for it.
    Those in `forced` have a value that the user set, whatever the image shows."""
    sentences = [f"It scores {lead:.1f} lower." if lead >= 0.05 else "It scores almost the same."]
    for label, marks in favouring.items():
        for verb, chosen in (("is", {*marks} - forced), ("you set", {*marks} & forced)):
            if letters := sorted(filter(None, chosen)):
                listed = " and ".join(filter(None, [", ".join(letters[:-1]), letters[-1]]))
                sentences.append(f"What {verb} at {listed} favours “{label}”.")
    if explained and explained < lead / 2:
        sentences.append("Most of the gap is not due to the concepts found.")
    if missing:
        sentences.append(f"Finding what follows would help “{[*favouring][-1]}” most.")
    return " ".join(sentences)


def caveats(model: Model, own_regions: bool) -> list[str]:
    if not model.concepts:
        return []
    found = []
    if not model.module.exact:
        found.append(
            "Contributions are approximate: this head's score is not a plain sum of its concepts."
        )
    if not own_regions:
        found.append(
            "No regions: this head does not say where a concept is."
            if model.bank is None
            else "Regions are approximate: this head reads the whole image, so each outline is "
            "only the segment most like the concept."
        )
    return found
