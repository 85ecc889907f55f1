"""The picture of one decision: the photo with its regions, and a row for each concept."""

import io
import math

from PIL import Image, ImageDraw

from acem_core.explaining.account import Account, Reason, percent
from acem_core.explaining.reasoning import Reasoning
from acem_core.pictures.lettering import GREY, INK, Colour, width, wrap, write
from acem_core.pictures.marks import badge, colour_of, marked_photo
from acem_core.pictures.tiles import tile

WIDTH, MARGIN, PHOTO = 1200, 28, 400
SIDE, ROW, EXEMPLARS = 72, 80, 5
LEFT = 2 * MARGIN + PHOTO
HERE = LEFT + 32
SHOWN = HERE + SIDE + 14
LABEL = SHOWN + EXEMPLARS * (SIDE + 2) + 14
RIGHT = WIDTH - MARGIN
RULE: Colour = (221, 226, 233)
LIKELY: Colour = (219, 230, 254)
AGAINST: Colour = (185, 28, 28)
CAUTION: Colour = (146, 84, 0)


def draw_decision(photo: Image.Image, account: Account, reasoning: Reasoning) -> Image.Image:
    scale = min(PHOTO / photo.width, 1.4 * PHOTO / photo.height)
    size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
    photo = photo.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    sheet = _Sheet(photo, reasoning, account)
    picture = sheet.picture
    end = write(picture, (MARGIN, 18), "Predicted:", 26, GREY)
    end = write(picture, (end + 12, 18), account.label, 26, bold=True, limit=800)
    write(picture, (end + 14, 18), f"({percent(account.probability)} sure)", 26, GREY)
    write(picture, (MARGIN, 56), account.subject, 13, GREY)
    sheet.rule(MARGIN, 84)
    picture.paste(marked_photo(photo, account.deciding), (MARGIN + (PHOTO - size[0]) // 2, 102))

    sheet.heading(f"Why “{account.label}”?")
    sheet.rows(account.deciding, "In this image", "Adds to its score")
    sheet.paragraph(account.total, GREY, 13)
    sheet.rule(LEFT, sheet.y + 8)
    sheet.y += 22
    sheet.heading(f"Why not “{account.rival}”?", f"({percent(account.rival_probability)})")
    sheet.paragraph(account.why_not)
    sheet.rows(account.missing, "Closest here", "If found, closes the gap by")

    y = max(sheet.y, sheet.likelihoods(account, 116 + size[1])) + 14
    for note in [*_changes(reasoning), *account.caveats]:
        write(picture, (MARGIN, y), note, 13, CAUTION)
        y += 20
    return picture.crop((0, 0, WIDTH, y + 12))


def _changes(reasoning: Reasoning) -> list[str]:
    pairs = zip(reasoning.model.concepts.names, reasoning.interventions[0].tolist(), strict=True)
    changed = [f"{name} = {value:g}" for name, value in pairs if not math.isnan(value)]
    return [f"Set by you, not detected: {', '.join(changed)}"] if changed else []


class _Sheet:
    """The right-hand column, filled from the top."""

    def __init__(self, photo: Image.Image, reasoning: Reasoning, account: Account) -> None:
        reasons = account.deciding + account.missing
        self.photo, self.reasoning, self.y = photo, reasoning, 98
        self.largest = max([0.1, *(abs(reason.amount) for reason in reasons)])
        self.picture = Image.new("RGB", (WIDTH, max(880, 560 + ROW * len(reasons))), "white")
        self.pen = ImageDraw.Draw(self.picture)

    def rule(self, x: int, y: int) -> None:
        self.pen.line((x, y, RIGHT, y), RULE)

    def heading(self, text: str, aside: str = "") -> None:
        end = write(self.picture, (LEFT, self.y), text, 18, bold=True, limit=RIGHT - LEFT - 84)
        write(self.picture, (end + 10, self.y), aside, 18, GREY)
        self.y += 30

    def paragraph(self, text: str, colour: Colour = INK, size: int = 14) -> None:
        for line in wrap(text, RIGHT - LEFT, size)[:4]:
            write(self.picture, (LEFT, self.y), line, size, colour)
            self.y += size + 7
        self.y += 4

    def likelihoods(self, account: Account, y: int) -> int:
        """Under the photo. Returns where they end."""
        for label, probability in account.likeliest:
            self.pen.rectangle((MARGIN, y, MARGIN + round(PHOTO * probability), y + 21), LIKELY)
            write(self.picture, (MARGIN + 6, y + 2), label, 13, limit=PHOTO - 64)
            share = percent(probability)
            write(self.picture, (MARGIN + PHOTO - 6 - width(share, 13), y + 2), share, 13)
            y += 24
        return y

    def rows(self, reasons: list[Reason], here: str, amount: str) -> None:
        if not reasons:
            return
        for x, title in ((HERE, here), (SHOWN, "The concept in training images"), (LABEL, amount)):
            write(self.picture, (x, self.y), title, 11, GREY)
        self.y += 19
        for reason in reasons:
            position = self.reasoning.model.concepts.ids.index(reason.id)
            self._tiles(reason, position)
            self._label(reason, self.reasoning.model.concepts.names[position])
            self.y += ROW

    def _tiles(self, reason: Reason, position: int) -> None:
        if reason.mark:
            badge(self.picture, (LEFT + 12, self.y + SIDE // 2), reason.mark)
        if (mask := self.reasoning.mask(position)) is not None:
            self.picture.paste(tile(self.photo, mask, SIDE), (HERE, self.y))
        else:
            write(self.picture, (HERE, self.y + 28), "no region", 12, GREY)
        content = self.reasoning.model.concepts.exemplars.get(reason.id)
        if content is None:
            write(self.picture, (SHOWN, self.y + 28), "saved without examples", 12, GREY)
            return
        strip = Image.open(io.BytesIO(content))
        side = strip.height
        for index in range(min(strip.width // side, EXEMPLARS)):
            box = (index * side, 0, (index + 1) * side, side)
            shown = strip.resize((SIDE, SIDE), Image.Resampling.HAMMING, box)
            self.picture.paste(shown, (SHOWN + index * (SIDE + 2), self.y))

    def _label(self, reason: Reason, name: str) -> None:
        write(self.picture, (LABEL, self.y + 2), name, 15, bold=True, limit=RIGHT - LABEL)
        write(self.picture, (LABEL, self.y + 24), reason.status, 13, GREY)
        room = RIGHT - LABEL - width("+000.0", 14, True) - 8
        end = LABEL + math.ceil(room * abs(reason.amount) / self.largest)
        colour = AGAINST if reason.amount < 0 else colour_of(reason.mark)
        self.pen.rectangle((LABEL, self.y + 50, end, self.y + 62), colour)
        write(self.picture, (end + 8, self.y + 47), f"{reason.amount:+z.1f}", 14, bold=True)
