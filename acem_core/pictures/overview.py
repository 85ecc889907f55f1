"""A model's concepts on one sheet."""

import io
from collections.abc import Sequence

from PIL import Image

from acem_core.model.concepts import Concepts
from acem_core.pictures.lettering import GREY, write

COLUMNS, MOST = 4, 120
SIDE, TILES, GAP, CAPTION = 72, 4, 20, 22


def overview(title: str, concepts: Concepts, order: Sequence[int]) -> Image.Image:
    """`order` lists positions, the most important first."""
    shown = [at for at in order if concepts.ids[at] in concepts.exemplars][:MOST]
    across, down = SIDE * TILES + GAP, SIDE + CAPTION + GAP // 2
    size = GAP + COLUMNS * across, 80 + -(-len(shown) // COLUMNS) * down
    sheet, names = Image.new("RGB", size, "white"), concepts.names
    write(sheet, (GAP, 12), f"The concepts of “{title}”", 20, bold=True)
    about = f"{len(shown)} of {len(concepts)}, the most used first, each in training images."
    write(sheet, (GAP, 42), about, 13, GREY)
    for index, position in enumerate(shown):
        x, y = GAP + index % COLUMNS * across, 72 + index // COLUMNS * down
        write(sheet, (x, y), names[position], 13, bold=True, limit=SIDE * TILES)
        strip = Image.open(io.BytesIO(concepts.exemplars[concepts.ids[position]]))
        tiles = min(strip.width // strip.height, TILES)
        box = (0, 0, tiles * strip.height, strip.height)
        sheet.paste(strip.resize((tiles * SIDE, SIDE), box=box), (x, y + CAPTION))
    return sheet
