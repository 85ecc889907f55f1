import numpy as np
from PIL import Image

from acem_core.pictures.tiles import OUTLINE, TILE, tile


def test_a_scattered_region_is_framed_on_its_largest_piece():
    photo = Image.new("RGB", (320, 320), (0, 0, 200))
    photo.paste((200, 0, 0), (200, 200, 280, 280))
    mask = np.zeros((16, 16), bool)
    mask[10:14, 10:14] = mask[0, 0] = True
    shown = np.asarray(tile(photo, mask))
    assert shown.shape == (TILE, TILE, 3)
    assert (shown == (200, 0, 0)).all(2).mean() > 0.35
    assert (shown == OUTLINE).all(2).any()
    assert 100 < shown[0, 0, 2] < 200


def test_a_region_may_span_an_image_that_its_grid_does_not_divide():
    for cells in (7, 22):
        for width in range(300, 400):
            shown = tile(Image.new("RGB", (width, 50), "red"), np.ones((cells, cells), bool))
            assert shown.getpixel((TILE // 2, TILE // 2)) == (255, 0, 0)
