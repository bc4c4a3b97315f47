import struct
from io import BytesIO
from itertools import product

import pytest
from PIL import Image, ImageCms

from diffmend_plugins.picture_formats import as_shown
from diffmend_plugins.squares import random_cut
from diffmend_plugins.tracer.formats import FORMATS, picture, save_as


def reopened(image, kind, **options):
    file = BytesIO()
    image.save(file, kind, **options)
    return Image.open(file)


def grey_inks():
    """An ICC profile by which the paper is white, black is black, and each colour a grey of lightness 50."""
    ramps = [bytes(range(256)) * count for count in (4, 3)]
    corners = b"".join(
        bytes([0 if inks[3] else 128 if any(inks) else 255, 128, 128]) for inks in product((0, 1), repeat=4)
    )
    matrix = struct.pack(">9i", *(65536 * (at % 4 == 0) for at in range(9)))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + matrix + ramps[0] + corners + ramps[1]
    head = struct.pack(
        ">I4xI12s12x4s28x3i48x", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp", 63190, 65536, 54061
    )
    return head + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_looks_like_the_plain_picture(tmp_path, kind):
    save_as(kind, picture(32, 100), tmp_path / "a.png")
    assert as_shown(Image.open(tmp_path / "a.png")).tobytes() == picture(32, 100).convert("RGB").tobytes()


@pytest.mark.parametrize(("mode", "kind"), [("I;16", "PNG"), ("I;16", "TIFF"), ("I;16B", "TIFF"), ("I", "PPM")])
def test_a_ramp_of_16_bits_is_the_ramp_of_8(mode, kind):
    deep = Image.new(mode, (256, 1))
    for grey in range(256):
        deep.putpixel((grey, 0), grey * 257)
    assert as_shown(reopened(deep, kind)).getchannel("G").tobytes() == bytes(range(256))


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "LA", "CMYK"])
def test_an_opaque_picture_of_8_bits_keeps_its_pixels(mode):
    image = Image.merge("RGB", [Image.linear_gradient("L").rotate(turn) for turn in (0, 90, 180)]).convert(mode)
    assert as_shown(image).tobytes() == image.convert("RGB").tobytes()


def test_half_transparent_black_is_grey():
    assert as_shown(Image.new("RGBA", (1, 1), (0, 0, 0, 127))).getpixel((0, 0)) == (128, 128, 128)


def test_inks_go_by_their_profile_if_it_fits():
    def shown(profile):
        cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
        return as_shown(reopened(cyan, "TIFF", icc_profile=profile)).getpixel((0, 0))

    assert shown(grey_inks()) == pytest.approx((119, 119, 119), abs=2)
    assert (
        shown(b"broken") == shown(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()) == (0, 255, 255)
    )


@pytest.mark.parametrize("mode", ["F", "I"])
def test_32_bits_are_refused_with_the_name(tmp_path, mode):
    Image.new(mode, (4, 4)).save(tmp_path / "depth.tif")
    with pytest.raises(ValueError, match="depth.tif has 32 bits"):
        as_shown(Image.open(tmp_path / "depth.tif"))


def test_a_source_of_another_size_gets_the_square_of_its_target():
    target = Image.linear_gradient("L").resize((32, 128))
    tops = set()
    for _ in range(20):
        cut = random_cut(target)
        square, source = cut(target), cut(target.resize((64, 64)))
        assert square.size == source.size == (32, 32)
        assert source.getpixel((0, 16)) == pytest.approx(square.getpixel((0, 16)), abs=2)
        tops.add(square.getpixel((0, 0)))
    assert len(tops) > 1
