import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from diffmend_plugins.tiny.text import save_clip, save_t5
from diffmend_plugins.tools.check import main
from tests.engine.test_arguments import started

SCRIPT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--instance_data_dir")
parser.add_argument("--resolution", type=int, default=1024)
parser.add_argument("--center_crop", action="store_true")
raise SystemExit("it ran")
"""


def picture(path, grey=0, size=(300, 256), mode="RGB", **settings):
    Path(path).parent.mkdir(exist_ok=True)
    Image.new(mode, size, grey).save(path, **settings)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and each finding as its place and kind. `dog` has three sound images."""
    monkeypatch.chdir(tmp_path)
    for grey, name in enumerate(("a.png", "b.JPG", "é c.webp")):
        picture(f"dog/{name}", grey * 40)

    def run(flags, *more):
        status = main([*flags.split(), *more])
        run.out, run.err = capsys.readouterr()
        lines = [line.replace("note: ", "note ").split(": ") for line in run.out.splitlines()[:-1]]
        return status, {tuple(parts[:2]) for parts in lines if len(parts) > 2}

    return run


def metadata(captions, **settings):
    rows = (json.dumps({"file_name": name, "text": text}) for name, text in captions.items())
    Path("dog/metadata.jsonl").write_text("\n".join(rows), **settings)


def test_a_sound_folder(check):
    picture("dog/opaque.png", (9, 9, 9, 255), mode="RGBA")
    picture("dog/no suffix", 7, format="PNG")
    assert check("--instance_data_dir dog") == (0, set())
    assert check.out.endswith("no tokenizer of the model is at hand.\n5 images. No problem found.\n")
    assert "checked 1 of 5 images" in check.err


def test_each_bad_image_is_named(check):
    picture("dog/small.png", size=(900, 255))
    picture("dog/alpha.png", (1, 1, 1, 254), mode="RGBA")
    picture("dog/palette.gif", mode="P", transparency=0)
    picture("dog/turned.jpg", 5, exif=turned())
    shutil.copy("dog/a.png", "dog/again.png")
    for name in ("cut.jpg", "cut.png"):
        Image.effect_noise((300, 300), 50).save(f"dog/{name}")
        Path(f"dog/{name}").write_bytes(Path(f"dog/{name}").read_bytes()[:-2000])
    Path("dog/empty.jpg").touch()
    Path("dog/link.jpg").symlink_to("nowhere")
    assert check("--instance_data_dir dog") == (
        1,
        {
            ("dog/small.png", "tiny"),
            ("dog/alpha.png", "transparent"),
            ("dog/palette.gif", "transparent"),
            ("dog/turned.jpg", "note rotated"),
            ("dog/again.png", "duplicate"),
            *((f"dog/{name}", "unreadable") for name in ("cut.jpg", "cut.png", "empty.jpg", "link.jpg")),
        },
    )
    assert "12 images. Problems: unreadable 4, transparent 2, duplicate 1, tiny 1." in check.out


@pytest.mark.parametrize(
    ("text", "status", "note"), [("", 1, ""), ("exif_transpose(list_image_files(folder))", 0, "note ")]
)
def test_what_the_script_deals_with_is_a_note(check, text, status, note):
    Path("train.py").write_text(text)
    picture("dog/turned.png", 5, exif=turned())
    picture("dog/more/d.png")
    strays = (".DS_Store", "Thumbs.db", "._a.png", "\x1b[2J.md")
    for name in strays:
        Path("dog", name).write_text("x")
    named = {(f"dog/{name}".replace("\x1b", "\\x1b"), f"{note}stray") for name in (*strays, "more")}
    assert check("--instance_data_dir dog --script train.py") == (
        status,
        {*named, ("dog/turned.png", f"{note}rotated")},
    )


def test_captions_that_would_be_ignored(check):
    assert check("--instance_data_dir dog --caption_column text") == (1, {("dog", "ignored captions")})
    Path("dog/b.TXT").write_text("a dog")
    assert check("--instance_data_dir dog") == (1, {("dog", "ignored captions"), ("dog/b.TXT", "stray")})
    assert "--with text-captions" in check.out
    assert check("--dataset_name dog --cache_dir cache") == (1, {("dog", "ignored captions")})
    Path("dog/b.TXT").unlink()
    metadata(dict.fromkeys(("a.png", "b.JPG", "é c.webp"), "a dog"))
    assert check("--dataset_name dog --cache_dir cache") == (1, {("dog", "ignored captions")})
    assert "add --caption_column text" in check.out
    assert check("--dataset_name dog --cache_dir cache --caption_column text") == (0, set())


def test_text_captions_in_a_script_that_reads_them(check):
    Path("train.py").write_text("read_text_captions(list_image_files(folder))")
    save_clip(Path("model"))
    flags = "--instance_data_dir dog --pretrained_model_name_or_path model --script train.py"
    Path("dog/a.txt").write_text("a dog")
    Path("dog/b.TXT").write_text("a dog")
    assert check(flags) == (0, {("dog/é c.webp", "note no caption")})
    Path("dog/b.TXT").write_text("x" * 76)
    Path("dog/é c.txt").write_text("a dog", "utf-16")
    assert check(flags) == (1, {("dog/b.JPG", "cut caption"), ("dog/é c.txt", "unreadable")})


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('raise ValueError("`--caption_column` needs a dataset.")', ("--caption_column", "refused")),
        ("args.dataset_name, args.instance_data_dir = args.instance_data_dir, None", ("dog/a.png", "no caption")),
    ],
)
def test_a_caption_column_beside_a_folder(check, text, found):
    Path("train.py").write_text(f"list_image_files(folder)\n{text}")
    metadata({"a.png": "", "b.JPG": "a dog", "é c.webp": "a dog"})
    status, findings = check("--instance_data_dir dog --caption_column text --cache_dir cache --script train.py")
    assert (status, findings - {("dog/metadata.jsonl", "note stray")}) == (1, {found})


def test_a_background_makes_transparency_a_note(check):
    Path("train.py").write_text("lay_over(image, colour)")
    picture("dog/alpha.png", (1, 1, 1, 254), mode="RGBA")
    assert check("--instance_data_dir dog --script train.py") == (0, {("dog/alpha.png", "note transparent")})


def test_missing_and_cut_captions(check):
    save_clip(Path("model"))
    save_t5(Path("model"), "_2")
    for grey, name in enumerate(("fits", "long", "longer", "unnamed"), 1):
        picture(f"dog/{name}.png", grey)
    texts = {"fits.png": "x" * 75, "long.png": "x" * 76, "longer.png": "x" * 99, "gone.png": "x"}
    metadata({"a.png": None, "b.JPG": "", "é c.webp": " ", **texts})
    flags = "--dataset_name dog --cache_dir cache --caption_column text --pretrained_model_name_or_path model"
    assert check(flags, "--max_sequence_length=100", f"--instance_prompt={'x' * 80}") == (
        1,
        {
            *((f"dog/{name}", "no caption") for name in ("a.png", "b.JPG", "é c.webp")),
            *((place, "cut caption") for place in ("dog/long.png", "dog/longer.png", "--instance_prompt")),
            ("dog/unnamed.png", "left out"),
            ("dog/gone.png", "unreadable"),
        },
    )
    assert "long.png: cut caption: tokenizer keeps 77 of 78 tokens;" in check.out
    assert "keeps 77 of 101 tokens, tokenizer_2 keeps 100 of 101 tokens;" in check.out


def test_images_inside_a_data_set(check):
    import datasets

    rows = {"image": [{"bytes": Path("dog/a.png").read_bytes(), "path": None}] * 2 + [None]}
    datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image()).to_parquet("set/train.parquet")
    found = {("set, row 1, image", "duplicate"), ("set, row 2, image", "unreadable")}
    assert check("--dataset_name set --cache_dir cache") == (1, found)


def test_class_images(check):
    flags = "--instance_data_dir dog --with_prior_preservation --class_data_dir class --num_class_images 2"
    assert check(flags) == (1, {("class", "too few class images")})
    picture("class/0.png", 1)
    shutil.copy("dog/a.png", "class/1.png")
    assert check(flags) == (1, {("class/1.png", "duplicate")})


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "either --instance_data_dir or --dataset_name"),
        ("--instance_data_dir cat", "cannot list cat"),
        ("--instance_data_dir dog --with_prior_preservation", "needs --class_data_dir"),
        ("--dataset_name dog --cache_dir cache --caption_column Text", "no column of captions named 'Text'"),
        ("--dataset_name dog/a.png --cache_dir cache", "cannot load the data set"),
    ],
)
def test_a_wrong_call(check, flags, reason):
    assert check(flags) == (2, set())
    assert reason in check.err


def test_a_command_gets_the_defaults_of_its_script(check):
    Path("train.py").write_text(SCRIPT)
    command = "accelerate launch --num_processes 2 train.py --instance_d=dog --center_crop"
    done = started("check", "--target", "diffusers", "--", *command.split())
    assert (done.returncode, done.stdout.count("enlarged to 1024")) == (1, 3)
    assert started("check", "--target", "diffusers", "--", f"{command} --resolution 512").returncode == 0
    done = started("check", "--target", "diffusers", "--", "python", "gone.py")
    assert (done.returncode, "there is no script gone.py" in done.stderr) == (2, True)


def test_beside_a_command_an_option_works_or_is_refused(check):
    Path("train.py").write_text(SCRIPT)
    command = ["--target", "diffusers", "--", "python", "train.py", "--instance_data_dir", "dog"]
    assert started("check", "--resolution", "512", *command).returncode == 0
    done = started("check", "--json", "--hub_token", "SECRET", *command)
    assert (done.returncode, done.stderr.splitlines()[-1].partition("error: ")[2]) == (
        2,
        "unrecognized arguments: --json --hub_token",
    )


def test_formats_are_judged_as_the_script_reads_them(check):
    picture("dog/deep.png", 40_000, mode="I;16")
    picture("dog/float.tif", 0.5, mode="F")
    picture("dog/inks.jpg", (9, 0, 0, 0), mode="CMYK", icc_profile=b"inks")
    picture("dog/alpha.png", (1, 1, 1, 254), mode="RGBA")
    of_stock = {("dog/deep.png", "clipped"), ("dog/inks.jpg", "CMYK"), ("dog/alpha.png", "transparent")}
    assert check("--instance_data_dir dog") == (1, of_stock)
    Path("mended.py").write_text(f"{SCRIPT}image = as_shown(image)\n")
    of_mended = {("dog/float.tif", "refused"), ("dog/alpha.png", "note transparent")}
    assert check("--instance_data_dir dog --script mended.py") == (1, of_mended)
