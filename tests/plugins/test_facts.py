"""`scan` settles a fact from the files that a command names, and leaves it open where they do not tell."""

import json

import pytest
from PIL import Image

from diffmend.scan.facts import LocalRun, images, settled
from diffmend.scan.facts.picture_sizes import size_of
from diffmend_plugins.tracer import formats

STRAY, OBLONG = "a folder of images holds another file", "an image is not square"
DREAMBOOTH = {"instance_data_dir": "dog", "train_batch_size": 2, "repeats": 1, "ranks": 2}
PRIOR = {**DREAMBOOTH, "with_prior_preservation": True, "class_data_dir": "dogs", "num_class_images": 2}


@pytest.fixture
def ask(tmp_path):
    return lambda fact, values, code="": settled([fact], LocalRun(values, code, tmp_path)).get(fact)


@pytest.fixture
def pictures(tmp_path):
    def make(folder, *sizes):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for number, size in enumerate(sizes):
            Image.new("RGB", size).save(tmp_path / folder / f"{number}.JPG")
        return tmp_path / folder

    return make


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("PNG", {}),
        ("JPEG", {}),
        ("JPEG", {"progressive": True, "icc_profile": b"x" * 70_000}),
        ("WEBP", {}),
        ("WEBP", {"lossless": True}),
        ("WEBP", {"icc_profile": b"x"}),
    ],
)
def test_a_size_is_the_one_that_pillow_wrote(tmp_path, kind, options):
    Image.new("RGB", (300, 1029)).save(tmp_path / "picture", kind, **options)
    assert size_of(tmp_path / "picture") == (300, 1029)


@pytest.mark.parametrize(
    ("name", "is_stray"), [(".DS_Store", True), ("0.txt", True), ("._0.jpg", True), ("0.heic", None)]
)
def test_stray_files(ask, pictures, name, is_stray):
    folder = pictures("dog", (8, 8))
    Image.new("RGB", (8, 8)).save(folder / "picture.bak", "PNG")
    assert ask(STRAY, DREAMBOOTH) is False
    (folder / name).write_bytes(b"text")
    assert ask(STRAY, DREAMBOOTH) is is_stray


def test_a_stray_file_among_the_class_images(ask, pictures):
    pictures("dog", (8, 8))
    assert ask(STRAY, PRIOR) is False
    pictures("dogs/more")
    assert (ask(STRAY, PRIOR), ask(STRAY, DREAMBOOTH)) == (True, False)


@pytest.mark.parametrize("fact", images.FACTS)
@pytest.mark.parametrize("folder", ["elsewhere", "$DATA"])
def test_data_that_is_not_here_settles_nothing(ask, fact, folder):
    assert ask(fact, {**PRIOR, "instance_data_dir": folder}) is None


def test_a_flag_that_is_unknown_settles_nothing(ask, pictures):
    pictures("dog", (8, 8))
    assert ask(STRAY, DREAMBOOTH, code="args.with_prior_preservation") is None


def test_shapes(ask, pictures, monkeypatch):
    folder = pictures("dog", (8, 8), (8, 8))
    assert ask(OBLONG, DREAMBOOTH) is False
    monkeypatch.setattr(images, "MOST_FILES", 1)
    assert ask(OBLONG, DREAMBOOTH) is None
    monkeypatch.undo()
    (folder / "1.JPG").write_bytes(b"\xff\xd8")
    assert ask(OBLONG, DREAMBOOTH) is None
    pictures("dog", (8, 9), (8, 8))
    assert (ask(OBLONG, DREAMBOOTH), ask("there is just one image, which is not square", DREAMBOOTH)) == (True, False)


def test_class_images(ask, pictures):
    facts = ["class images have yet to be generated", "the class images have another size than the instance images"]
    pictures("dog", (8, 8))
    assert [ask(fact, PRIOR) for fact in facts] == [True, None]
    pictures("dogs", (8, 8), (8, 8))
    assert [ask(fact, PRIOR) for fact in facts] == [False, False]
    pictures("dogs", (8, 8), (9, 9))
    assert [ask(fact, PRIOR) for fact in facts] == [False, True]
    more = "there are more class than instance images"
    assert (ask(more, PRIOR), ask(more, {**PRIOR, "repeats": 2})) == (True, False)


def test_batches(ask, pictures):
    short, shared = "the images of a bucket do not divide into batches", "the batches do not divide among the ranks"
    pictures("dog", (8, 8), (8, 9), (8, 8))
    assert (ask(short, DREAMBOOTH), ask(shared, DREAMBOOTH)) == (True, None)
    assert [ask(fact, {**DREAMBOOTH, "repeats": 2}) for fact in (short, shared)] == [False, True]
    assert ask(short, {**DREAMBOOTH, "repeats": 2, "aspect_ratio_buckets": "8,8;8,16"}) is None


def test_a_data_set_has_the_rows_of_its_metadata(ask, pictures):
    folder = pictures("data/train", (8, 8), (8, 8), (8, 8), (8, 8))
    rows = [json.dumps({"file_name": f"{row}.JPG", "text": "a", "source_file_name": "3.JPG"}) for row in range(3)]
    (folder / "metadata.jsonl").write_text("\r\n".join(rows) + "\r\n\r\n", "utf-8-sig")
    values = {"train_data_dir": "data", "train_batch_size": 2}
    assert [ask("the images do not divide into batches", values), ask("the data set has a third column", values)] == [
        True,
        True,
    ]


def test_a_models_configuration(ask, tmp_path):
    files = {
        "model/vae/config.json": {},
        "safe/config.json": {"force_upcast": False},
        "model/scheduler/scheduler_config.json": {"prediction_type": "v_prediction"},
        "model/unet/config.json": {"in_channels": 4},
        "model/model_index.json": {"scheduler": ["diffusers", "EDMEulerScheduler"]},
    }
    values, upcast = {"pretrained_model_name_or_path": "model"}, "the VAE has force_upcast"
    assert ask(upcast, values) is None
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    vaes = [{**values, "pretrained_vae_model_name_or_path": vae} for vae in (None, "safe", "someone/vae")]
    assert [ask(upcast, each) for each in vaes] == [True, False, None]
    assert ask("the base model predicts the velocity", values) is True
    assert ask("the base is an InstructPix2Pix model", values) is False
    assert ask("do_edm_style_training", values, "determine_scheduler_type args.do_edm_style_training=True") is True


@pytest.mark.parametrize(
    ("checkpoint", "is_outside"),
    [
        ("checkpoint-5", False),
        ("./out/checkpoint-5/", False),
        ("old/checkpoint-5", True),
        ("/another/machine/out/checkpoint-5", None),
    ],
)
def test_where_a_checkpoint_lies(ask, checkpoint, is_outside):
    values = {"resume_from_checkpoint": checkpoint, "output_dir": "out"}
    assert ask("the checkpoint lies outside --output_dir", values) is is_outside


def test_textual_inversion_lists_its_folder_whatever_its_token(ask, pictures):
    (pictures("cat", (8, 8)) / "0.txt").touch()
    assert ask(STRAY, {"train_data_dir": "cat", "placeholder_token": None}) is True


@pytest.mark.parametrize(("end", "has_blank_line"), [("\n", False), ("\n\n", True)])
def test_an_annotation_file(ask, tmp_path, end, has_blank_line):
    (tmp_path / "clips.jsonl").write_text('{"latent": "new/a.pt", "text_fea": "features/a.pt"}' + end)
    facts = ["the annotation file has a blank line", "the folder of a latent is missing", "a text_fea has no folder"]
    assert [ask(fact, {"anno_file": "clips.jsonl"}) for fact in facts] == [has_blank_line, True, False]


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("palette", False),
        ("16-bit", True),
        *((kind, None) for kind in ("CMYK", "transparent", "transparent palette", "rotated")),
    ],
)
def test_an_unusual_picture_is_never_taken_for_a_plain_one(ask, pictures, kind, answer):
    fact = "a picture has 16 bits, transparency, CMYK inks or an EXIF turn"
    folder = pictures("dog", (8, 8))
    assert ask(fact, DREAMBOOTH) is False
    formats.save_as(kind, formats.picture(8, 100), folder / "other.png")
    assert ask(fact, DREAMBOOTH) is answer


@pytest.mark.parametrize(("orientation", "answer"), [(1, False), (6, None)])
def test_a_photo_is_plain_if_it_is_upright(ask, pictures, orientation, answer):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (8, 8)).save(pictures("dog") / "photo.jpg", exif=exif)
    assert ask("a picture has 16 bits, transparency, CMYK inks or an EXIF turn", DREAMBOOTH) is answer


@pytest.mark.parametrize(("name", "answer"), [("logs", False), ("checkpoint-9", True), ("checkpoints", True)])
def test_what_only_looks_like_a_checkpoint(ask, tmp_path, name, answer):
    fact, values = "--output_dir holds what only looks like a checkpoint", {"output_dir": "out"}
    assert ask(fact, values) is None
    assert ask(fact, {**values, "instance_data_dir": "."}) is False
    for folder in ("checkpoint-5", name):
        (tmp_path / "out" / folder).mkdir(parents=True)
    (tmp_path / "out/checkpoint-5/random_states_0.pkl").touch()
    assert ask(fact, values) is answer


@pytest.mark.parametrize(
    ("row", "is_incomplete", "has_list"),
    [
        ({"text": "a", "source_file_name": "0.JPG"}, False, False),
        ({"text": ["a", "b"]}, False, True),
        ({"words": "a"}, True, False),
        ({"text": "a", "source": "0.JPG"}, True, False),
    ],
)
def test_the_rows_of_a_table(ask, pictures, row, is_incomplete, has_list):
    (pictures("set", (8, 8)) / "metadata.jsonl").write_text(json.dumps({"file_name": "0.JPG", **row}))
    values = {"train_data_dir": "set", "caption_column": "text", "conditioning_image_column": "source"}
    assert ask("a row lacks its caption or picture, or a column of pictures holds text", values) is is_incomplete
    assert ask("a row has a list of captions", values) is has_list


def test_the_pictures_of_validation_are_looked_at(ask, tmp_path):
    fact = "the validation picture has 16 bits, transparency, CMYK inks or an EXIF turn"
    Image.new("RGB", (8, 8)).save(tmp_path / "plain.png")
    Image.new("I;16", (8, 8)).save(tmp_path / "deep.png")
    given = ["plain.png", ["plain.png", "deep.png"], "https://example.invalid/plain.png"]
    assert [ask(fact, {"validation_image": each}) for each in given] == [False, True, None]
