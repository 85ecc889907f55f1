import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from acem_core.data.images import UnreadableImage, open_image, read_pixels

PICTURE = np.zeros((32, 48, 3), np.uint8)
PICTURE[:16, :16], PICTURE[16:, 32:] = (255, 0, 0), (0, 0, 255)
GREY = np.tile(np.arange(0, 240, 5, dtype=np.uint8), (32, 1))


def saved(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def seen(source):
    return np.asarray(open_image(source)).astype(int)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, "RGB") for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")),
        *(("PNG", "P"), ("PNG", "RGBA"), ("JPEG", "CMYK"), ("TIFF", "CMYK")),
    ],
)
def test_formats_and_modes_whatever_the_extension(kind, mode, tmp_path):
    path = tmp_path / "фото 写真 1.TXT"
    path.write_bytes(
        saved(Image.fromarray(PICTURE).convert(mode), kind, quality=95, lossless=True)
        if kind != "TIFF"
        else saved(Image.fromarray(PICTURE).convert(mode), kind)
    )
    assert np.abs(seen(path) - PICTURE).mean() < 3


@pytest.mark.parametrize(
    ("array", "kind"),
    [
        (GREY, "PNG"),
        (GREY.astype(np.uint16) * 257, "PNG"),
        ((GREY.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        (GREY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_deep_greyscale_is_scaled_not_clipped(array, kind):
    assert (seen(saved(Image.fromarray(array), kind)) == GREY[..., None]).all()
    assert (seen(array) == GREY[..., None]).all()


@pytest.mark.parametrize("top", [1, 255])
@pytest.mark.parametrize("excess", [1.01, 1.5, np.inf])
def test_floats_a_little_over_their_range_are_clipped(top, excess):
    array, expected = GREY / 255 * top, GREY.copy()
    array[0, 0], expected[0, 0] = top * excess, 255
    assert (seen(array) == expected[..., None]).all()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_pixels_are_white(mode):
    image = Image.new(mode, (4, 4), 0)
    options = {"transparency": 0} if mode == "P" else {}
    assert (seen(saved(image, "PNG", **options)) == 255).all()


def test_half_transparent_pixels_are_blended():
    assert seen(Image.new("RGBA", (1, 1), (0, 0, 200, 128)))[0, 0].tolist() == [127, 127, 227]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (3, np.rot90(PICTURE, 2)),
        (6, np.rot90(PICTURE)),
        (8, np.rot90(PICTURE, -1)),
        (2, PICTURE[:, ::-1]),
    ],
)
def test_a_rotated_photo_is_upright(orientation, stored, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(Image.fromarray(stored), kind, exif=exif)
    for source in (content, Image.open(io.BytesIO(content))):
        assert np.abs(seen(source) - PICTURE).mean() < 4


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # The same profile under another name, with its red and blue primaries swapped.
    swapped = srgb.replace(b"rXYZ", b"tmp_").replace(b"bXYZ", b"rXYZ").replace(b"tmp_", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    content = saved(Image.fromarray(PICTURE), "PNG", icc_profile=swapped)
    assert np.abs(seen(content) - PICTURE[..., ::-1]).max() <= 2


@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (2, 900)])
def test_any_size_and_shape(size):
    pixels = read_pixels(saved(Image.new("RGB", size, (9, 99, 199)), "PNG"), (16, 24))
    assert pixels.shape == (16, 24, 3)
    assert (pixels == (9, 99, 199)).all()


def test_a_large_jpeg_decoded_at_a_smaller_scale_looks_the_same():
    large = Image.fromarray(PICTURE).resize((2400, 1600), Image.Resampling.BICUBIC)
    quick = read_pixels(saved(large, "JPEG", quality=95), (224, 224))
    assert np.abs(quick.astype(int) - np.asarray(large.resize((224, 224)))).mean() < 1


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "not a JPEG"),
        (saved(Image.effect_noise((64, 64), 50), "JPEG")[:900], "truncated"),
        (np.zeros((3, 20, 20)), r"shaped \(3, 20, 20\)"),
    ],
)
def test_damage_has_a_cause(source, cause):
    with pytest.raises(UnreadableImage, match=cause):
        open_image(source)
