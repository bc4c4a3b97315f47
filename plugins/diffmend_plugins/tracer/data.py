"""Writes the tracer data: each image is one flat grey of its own, and each caption has words of its own."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageChops

from diffmend_plugins.tracer.clips import write_clip
from diffmend_plugins.tracer.formats import FORMATS, picture, save_as
from diffmend_plugins.tracer.shards import write_shards

# Steps of 8 survive bfloat16. All are darker than white and lighter than black, which a blank tensor would read as.
_GREYS = range(12, 250, 8)
VALIDATION_GREY = 184  # between two of those steps
FRAME_GREY = 3  # between two frames of a clip that counts them
TOKEN = "<sks>"  # what textual inversion is to learn


@dataclass(frozen=True)
class TracerData:
    folder: Path
    instance_images: int = 5
    class_images: int = 0
    instance_prompt: str = "sks stuffed animal"
    class_prompt: str = "photo of a stuffed animal"
    captions: str = ""  # "" for one prompt; "even" or "uneven" for a caption per image, of equal or unequal lengths
    size: int = 16
    sources: str = ""  # "dark" or "bright" for a source image beside each instance image; needs captions
    wide_images: int = 0  # how many of the instance images are twice as wide
    class_height: int = 0  # for class images that are not square, nor flat, so that each crop differs
    striped_height: int = 0  # for instance images and sources of that height, in which no two rows of pixels are alike
    caption_column: str = "text"
    flaw: str = ""  # "caption" for a row without one; "names" for sources as text; "lengths" for a shorter first clip
    formats: bool = False  # each image and source is saved in another format, and has a white top
    frames: int = 0  # for a clip of this length beside each instance image, which is its first frame
    frame_rate: int = 0
    counts_frames: bool = False  # the grey of each frame tells its number
    shards: bool = False  # the images and captions are in webdataset shards too

    @property
    def original_size(self) -> tuple[int, int]:
        """The height and width that a model is to be told. Shards state them, and SDXL's scripts drop small pictures."""
        zoom = 32 if self.shards else 1
        return zoom * (self.striped_height or self.size), zoom * self.size

    @property
    def instance_folder(self) -> Path:
        return self.folder / "instance"

    @property
    def class_folder(self) -> Path:
        return self.folder / "class"

    @property
    def table_folder(self) -> Path:
        """It has a table of the clips."""
        return self.folder / "table"

    @property
    def validation_image(self) -> Path:
        return self.folder / "validation.png"

    @property
    def expected(self) -> dict[str, str]:
        """Each image's name, and the text that it must be trained with."""
        names = {f"instance{n}": self._caption(n) for n in range(self.instance_images)}
        return {**names, **{f"class{n}": self.class_prompt for n in range(self.class_images)}}

    def _caption(self, number: int) -> str:
        if not self.captions:
            return self.instance_prompt
        length = 3 + number % 3 if self.captions == "uneven" else 3
        return chr(ord("A") + number) * length

    def grey(self, name: str) -> int:
        return _GREYS[list(self.expected).index(name)]

    def source_grey(self, name: str) -> int:
        return 255 - self.grey(name) if self.sources == "bright" else 64 + self.grey(name)

    def format_of(self, name: str) -> str:
        return FORMATS[list(self.expected).index(name) % len(FORMATS)]

    def image_of(self, value: float) -> str | None:
        """The image whose pixels, scaled to [-1, 1], have this value."""
        return next((name for name in self.expected if abs(self.grey(name) - (value + 1) * 127.5) < 2), None)

    def path(self, name: str) -> Path:
        return (self.class_folder if name.startswith("class") else self.instance_folder) / f"{name}.png"

    def source_path(self, name: str) -> Path:
        return self.instance_folder / f"{name.replace('instance', 'source')}.png"

    def _picture(self, shape: tuple[int, int], grey: int) -> Image.Image:
        if not self.striped_height:
            return Image.new("RGB", shape, (grey,) * 3)
        rows = [bytes([5 * y % 256, (grey + 7 * y * y) % 256, grey]) * self.size for y in range(self.striped_height)]
        return Image.frombytes("RGB", (self.size, self.striped_height), b"".join(rows))

    def frames_of(self, name: str) -> list[Image.Image]:
        """A striped picture moves down."""
        shape, is_short = (self.size, self.size), self.flaw == "lengths" and name == "instance0"
        if self.counts_frames:
            return [self._picture(shape, FRAME_GREY * number) for number in range(self.frames)]
        first = self._picture(shape, self.grey(name))
        return [ImageChops.offset(first, 0, 3 * number) for number in range(self.frames - 4 * is_short)]

    def _write_clips(self) -> None:
        """In the layouts of all scripts at once."""
        folder, rows = self.instance_folder, []
        for each in (folder / "videos", folder / "metas", self.table_folder):
            each.mkdir()
        for name, caption in self.expected.items():
            rows.append({"video": f"videos/{name}.mp4", "text": caption})
            write_clip(folder / rows[-1]["video"], self.frames_of(name), self.frame_rate)
            (folder / "metas" / f"{name}.txt").write_text(caption)
        if self.flaw == "caption":
            (folder / "metas" / f"{name}.txt").unlink()
        (folder / "videos.txt").write_text("".join(f"{row['video']}\n" for row in rows))
        (folder / "prompts.txt").write_text("".join(f"{row['text']}\n" for row in rows))
        (self.table_folder / "train.json").write_text(json.dumps(rows))

    def _save_in_formats(self, side: int) -> None:
        save_as("16-bit", picture(side, VALIDATION_GREY), self.validation_image)
        for name in self.expected:
            save_as(self.format_of(name), picture(self.size, self.grey(name)), self.path(name))
            if self.sources and not is_class(name):
                save_as(self.format_of(name), picture(self.size, self.source_grey(name)), self.source_path(name))

    def write(self) -> TracerData:
        if len(self.expected) > len(_GREYS):
            raise ValueError(f"there are {len(_GREYS)} grey levels, too few for {len(self.expected)} images")
        self.instance_folder.mkdir(parents=True)
        self.class_folder.mkdir()
        # FLUX.2 takes no smaller validation image, and ControlNet lays it beside its own.
        side = self.size if self.size >= 32 else 64
        Image.new("RGB", (side, side)).save(self.validation_image)
        rows = []
        for number, name in enumerate(self.expected):
            shape = (self.size * (2 if number < self.wide_images else 1), self.size)
            image = self._picture(shape, self.grey(name))
            if self.class_height and is_class(name):
                image = Image.linear_gradient("L").rotate(number).resize((self.size, self.class_height))
            image.save(self.path(name))
            if number < self.instance_images:
                rows.append({"file_name": f"{name}.png", self.caption_column: self._caption(number)})
                if self.sources:
                    rows[-1]["source" if self.flaw == "names" else "source_file_name"] = self.source_path(name).name
                    self._picture(shape, self.source_grey(name)).save(self.source_path(name))
        if self.flaw == "caption":
            del rows[-1][self.caption_column]
        if self.formats:
            self._save_in_formats(side)
        if self.frames:
            self._write_clips()
        elif self.shards:
            captions = {self.path(name): caption for name, caption in self.expected.items()}
            write_shards(self.folder, captions, self.original_size)
        elif self.captions:
            (self.instance_folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self


def is_class(image: str | None) -> bool:
    return bool(image and image.startswith("class"))
