import pytest
from PIL import Image

from diffmend_plugins.image_folders import list_image_files


def test_images_are_known_by_their_content_and_keep_the_folders_order(tmp_path):
    for name in ("b.png", "a.JPG", "no-suffix", ".hidden.png"):
        Image.new("RGB", (2, 2)).save(tmp_path / name, "PNG")
    images = list(tmp_path.iterdir())
    (tmp_path / "b.txt").write_text("a caption")
    with pytest.warns(UserWarning, match=r"Skipping 1 entries .*\['b.txt'\]"):
        assert list_image_files(tmp_path) == images


def test_a_file_that_pillow_only_writes_is_no_damaged_image(tmp_path):
    Image.new("RGB", (2, 2)).save(tmp_path / "licence.pdf")
    with pytest.warns(UserWarning, match="licence.pdf"):
        assert list_image_files(tmp_path, allow_empty=True) == []


def test_an_empty_folder(tmp_path):
    assert list_image_files(tmp_path, allow_empty=True) == []
    with pytest.raises(ValueError, match="There is no image in"):
        list_image_files(tmp_path)
