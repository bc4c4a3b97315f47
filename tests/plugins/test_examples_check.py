"""`check` for the scripts beyond DreamBooth. Each stand-in script has just the calls by which its family reads."""

import json
import re
import shutil
from pathlib import Path

import pytest

from diffmend.patchfile import Catalog
from diffmend_plugins.tiny.text import save_clip
from diffmend_plugins.tools.check import main
from tests.engine.test_arguments import started
from tests.plugins.test_dreambooth_check import picture, turned


def script(flags, *lines):
    declared = [f"cli.add_argument('--{name}', default={value!r})" for name, value in flags.items()]
    common = ["cli.add_argument('--resolution', type=int, default=256)", "cli.add_argument('--cache_dir')"]
    return "\n".join([*declared, *common, *lines, "raise SystemExit('it ran')"])


FOLDERS = {"dataset_name": None, "train_data_dir": None}
CAPTIONED = {"image_column": "image", "caption_column": "text"}
CONTROLLED = {**CAPTIONED, "conditioning_image_column": "edges"}
BY_NAME = "load_dataset(o.dataset_name)"
IMAGE_FOLDER = "load_dataset('imagefolder', data_files={'train': join(o.train_data_dir, '**')})"
LISTS = "isinstance(caption, (list, tuple))"
SCRIPTS = {
    "controlnet": script(
        {**FOLDERS, **CONTROLLED},
        "load_dataset(o.dataset_name, data_dir=o.train_data_dir)",
        "load_dataset(o.train_data_dir)",
        "Resize(o.resolution)",
        LISTS,
    ),
    "flux": script(
        {"dataset_name": None, "jsonl_for_train": None, **CONTROLLED},
        BY_NAME,
        "load_dataset('json', data_files=o.jsonl_for_train)",
        "[Image.open(each) for each in batch[o.image_column]]",
        "Resize((o.resolution, o.resolution))",
        "max(texts, key=len)",
        "'only one of `--dataset_name`'",
        LISTS,
    ),
    "pix2pix": script(
        {**FOLDERS, "original_image_column": "edges", "edited_image_column": "image", "edit_prompt_column": "text"},
        BY_NAME,
        IMAGE_FOLDER,
        "ImageOps.fit(each)",
    ),
    "text_to_image": script({**FOLDERS, **CAPTIONED}, BY_NAME, IMAGE_FOLDER, LISTS),
    "inversion": script({"train_data_dir": None}, "Pictures(data_root=o.train_data_dir)"),
}


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and each finding as its place, without the file's name, and its kind."""
    monkeypatch.chdir(tmp_path)

    def run(family, flags="--train_data_dir set", more=""):
        Path("mine.py").write_text(f"{SCRIPTS.get(family, family)}\n{more}")
        status = main(["--script", "mine.py", "--cache_dir", "cache", *flags.split()])
        run.out, run.err = capsys.readouterr()
        lines = [line.replace("note: ", "note ").split(": ") for line in run.out.splitlines()[:-1]]
        return status, {(re.sub(r"^set\S*, row | \(.*", "", each[0]), each[1]) for each in lines if len(each) > 2}

    return run


def pairs(*captions, image="file_name", edges="edges_file_name", prefix=""):
    """Write sound pictures, and return their rows."""
    rows = []
    Path("set").mkdir(exist_ok=True)
    for number, caption in enumerate(captions):
        picture(f"set/{number}.png", number)
        picture(f"set/edges/{number}.png", 100 + number)
        rows.append({image: f"{prefix}{number}.png", edges: f"{prefix}edges/{number}.png", "text": caption})
    return rows


def write(rows, file="set/metadata.jsonl"):
    Path(file).write_text("\n".join(map(json.dumps, rows)))


def paths(*captions):
    return pairs(*captions, image="image", edges="edges", prefix="set/")


@pytest.mark.parametrize(
    ("family", "flags"),
    [
        ("controlnet", "--train_data_dir set"),
        ("controlnet", "--dataset_name imagefolder --train_data_dir set"),
        ("flux", "--dataset_name set"),
        ("pix2pix", "--train_data_dir set"),
        ("text_to_image", "--train_data_dir set"),
    ],
)
def test_sound_data(check, family, flags):
    write(pairs("a", "b"))
    assert check(family, flags) == (0, set())
    assert check.out.endswith("no tokenizer of the model is at hand.\n2 rows. No problem found.\n")


def test_a_folder_within_a_data_set(check):
    write(pairs("a"))
    Path("top").mkdir()
    picture("top/other/0.png")
    Path("set").rename("top/set")
    assert check("controlnet", "--dataset_name top --train_data_dir set") == (0, set())


def test_each_bad_picture_is_named_with_its_row(check):
    rows = pairs(*"abcdefgh")
    Path("set/edges/0.png").unlink()
    Path("set/1.png").write_bytes(b"")
    rows[2]["edges_file_name"] = None
    rows[3]["file_name"] = "3.PNG"
    picture("set/edges/4.png", 3000, mode="I;16")
    picture("set/5.png", (1, 1, 1, 0), mode="RGBA")
    picture("set/edges/6.png", 200, size=(75, 64), mode="I;16")
    picture("set/7.png", size=(75, 64))
    write([*rows, rows[6], {**rows[6], "text": "another"}])
    assert check("controlnet") == (
        1,
        {
            *(("0, edges", "missing"), ("1, image", "unreadable"), ("2, edges", "missing"), ("3, image", "missing")),
            *(("4, edges", "clipped"), ("5, image", "transparent"), ("7, image", "tiny"), ("8, image", "duplicate")),
            *(("set/edges/2.png", "left out"), ("set/3.png", "left out")),
        },
    )
    assert "set, row 0, edges (set/edges/0.png): missing: there is no such file" in check.out
    assert "mind the letter case of 3.png" in check.out


@pytest.mark.parametrize(
    ("family", "flags", "status", "kind"),
    [
        ("controlnet", "", 1, "misaligned"),
        ("pix2pix", "--center_crop", 1, "misaligned"),
        ("pix2pix", "", 0, "note other shape"),
        ("flux", "", 0, "note other shape"),
    ],
)
def test_shapes_are_judged_by_how_the_script_resizes(check, family, flags, status, kind):
    write(pairs(*"abcde"))
    for number, size in enumerate([(256, 256), (600, 512), (151, 128), (256, 300)]):
        picture(f"set/edges/{number}.png", size=size)
    picture("set/edges/4.png", size=(256, 300), exif=turned())
    found = {("0, edges", kind), ("3, edges", kind), ("4, edges", "note rotated")}
    assert check(family, f"--dataset_name set {flags}") == (status, found)
    assert "it is 256x256 and its target is 300x256" in check.out
    assert ("up to 19 pixels apart" in check.out) == bool(status)


@pytest.mark.parametrize(
    ("family", "captions", "bad"),
    [
        ("controlnet", ["a", None, "", " "], "123"),
        ("controlnet", [["a", "b"], [], ["a", ""], [None]], "123"),
        ("flux", [["a", ""], [""]], "1"),
        ("pix2pix", [["a"], ["b"]], "01"),
    ],
)
def test_captions_that_are_empty_or_no_text(check, family, captions, bad):
    write(pairs(*captions))
    assert check(family, "--dataset_name set") == (1, {(f"{row}, image", "no caption") for row in bad})


def test_a_cut_caption(check):
    save_clip(Path("model"))
    write(pairs(["x" * 75], ["x", "x" * 76]))
    flags = "--train_data_dir set --pretrained_model_name_or_path model"
    assert check("text_to_image", flags) == (1, {("1, image", "cut caption")})


@pytest.mark.parametrize(
    ("flags", "kind", "words"),
    [
        ("--conditioning_image_column Edges", "no column", "no 'Edges'; the columns are image, edges, text, seed"),
        ("--conditioning_image_column text", "wrong column", "gets 'text' as text"),
        ("--conditioning_image_column seed", "wrong column", "'seed' holds no pictures"),
        ("--caption_column seed", "wrong column", "'seed' holds no text"),
        ("--caption_column edges", "wrong column", "'edges' holds no text"),
    ],
)
def test_a_column_that_the_script_cannot_use(check, flags, kind, words):
    write([{**row, "seed": 1} for row in pairs("a")])
    assert check("controlnet", f"--train_data_dir set {flags}") == (1, {("set", kind)})
    assert words in check.out
    assert "The rows were not checked." in check.out


def test_paths_as_text_suit_only_a_script_that_opens_them(check):
    rows = pairs("a", edges="edges")
    write([{**row, "edges": f"set/{row['edges']}"} for row in rows])
    assert check("controlnet") == (1, {("set", "wrong column")})
    assert "call it edges_file_name in a metadata.jsonl" in check.out
    assert check("flux", "--dataset_name set") == (0, set())
    assert check("controlnet", more="rows.cast_column('edges', datasets.Image())") == (0, set())


def test_datasets_mistakes_the_columns_if_file_name_comes_late(check):
    write([dict(reversed(row.items())) for row in pairs("a")])
    status, found = check("controlnet")
    assert (status, ("0, image", "missing") in found) == (1, True)
    assert "file_name must also come before" in check.out


def test_a_jsonl_of_paths(check):
    rows = paths(*"abc")
    rows[1]["edges"] = "edges/1.png"
    picture("set/2.png", exif=turned())
    write(rows, "set/rows.jsonl")
    assert check("flux", "--jsonl_for_train set/rows.jsonl") == (
        1,
        {("1, edges", "missing"), ("2, image", "rotated")},
    )
    assert "from the current folder" in check.out


@pytest.mark.parametrize("file", ["metadata.jsonl", "metadata.csv", "rows.jsonl"])
def test_a_file_as_windows_saves_it(check, file):
    rows = paths("é", "b") if file == "rows.jsonl" else pairs("é", "b")
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    if file.endswith("csv"):
        lines = [",".join(rows[0]), *(",".join(row.values()) for row in rows)]
    flags = "--jsonl_for_train set/rows.jsonl" if file == "rows.jsonl" else "--dataset_name set"
    text = "\r\n\r\n".join([*lines, ""])
    Path("set", file).write_bytes(text.encode("utf-8-sig"))
    assert check("flux", flags) == (0, set())
    assert "2 rows." in check.out
    for encoding in ("cp1252", "utf-16"):
        Path("set", file).write_bytes(text.encode(encoding))
        assert check("flux", f"{flags} --cache_dir {encoding}") == (2, set())
        assert f"of set/{file} is not UTF-8" in check.err


def test_captions_that_datasets_does_not_read(check):
    write(pairs("a"), "set/Metadata.jsonl")
    Path("set/0.txt").write_text("a")
    found = {("set", "no column"), ("set", "ignored captions"), ("set/Metadata.jsonl", "ignored captions")}
    assert check("text_to_image") == (1, found)


def test_splits_and_pictures_inside_a_table(check):
    import datasets

    pairs("a")
    stored = {"bytes": Path("set/0.png").read_bytes(), "path": None}
    rows = datasets.Dataset.from_dict({"image": [stored, None], "text": ["a", "b"]})
    rows = rows.cast_column("image", datasets.Image())
    rows.to_parquet("set2/test.parquet")
    assert check("text_to_image", "--dataset_name set2") == (1, {("set2", "other split"), ("set2", "no images")})
    rows.to_parquet("set2/train.parquet")
    assert check("text_to_image", "--dataset_name set2") == (
        1,
        {("set2", "note other split"), ("1, image", "missing")},
    )


@pytest.mark.parametrize(
    ("family", "flags", "found"),
    [
        ("flux", "--jsonl_for_train rows.jsonl", ("--jsonl_for_train", "refused")),
        ("pix2pix", "--train_data_dir other", ("--train_data_dir", "ignored")),
        ("pix2pix", "--max_train_samples 2", ("--max_train_samples", "refused")),
    ],
)
def test_flags_that_do_not_go_with_the_data(check, family, flags, found):
    write(pairs("a"))
    write(paths("a"), "rows.jsonl")
    assert check(family, f"--dataset_name set {flags}") == (1, {found})


@pytest.mark.parametrize(("more", "note"), [("", ""), ("list_image_files(folder)", "note ")])
def test_the_folder_of_textual_inversion(check, more, note):
    picture("set/a.png")
    assert check("inversion", more=more) == (0, set())
    picture("set/b.png")
    picture("set/c.jpg", exif=turned())
    Path("set/a.txt").write_text("a dog")
    found = {("set/b.png", "duplicate"), ("set/c.jpg", "rotated"), ("set", "note ignored captions")}
    assert check("inversion", more=more) == (1, {*found, ("set/a.txt", f"{note}stray")})
    assert "text-captions" not in check.out
    Path("empty").mkdir()
    assert check("inversion", "--train_data_dir empty", more) == (1, {("empty", "no images")})


@pytest.mark.parametrize(
    ("family", "flags", "reason"),
    [
        ("controlnet", "--dataset_name someone/edges", "someone/edges is no folder here"),
        ("pix2pix", "--train_data_dir typo", "typo is no folder here"),
        ("flux", "--jsonl_for_train typo.jsonl", "there is no file typo.jsonl"),
        ("controlnet", "--train_data_dir coded", "coded/coded.py is a loading script"),
        ("controlnet", "--train_data_dir set", "line 2 of set/metadata.jsonl is no JSON"),
        (script(CAPTIONED, "load_from_disk(o.dataset_name)"), "--dataset_name set", "does not load this data as"),
        (script(FOLDERS, BY_NAME), "--dataset_name set", "no copy of a script that check knows"),
        (script({"image_column": None}, BY_NAME), "--dataset_name set", "the default of --image_column"),
        ("def (", "--dataset_name set", "Python cannot read mine.py"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_cannot_be_read_is_not_checked(check, family, flags, reason):
    Path("coded").mkdir()
    Path("coded/coded.py").write_text("raise SystemExit('it ran')")
    Path("set").mkdir()
    Path("set/metadata.jsonl").write_text(json.dumps(pairs("a")[0]) + "\n{'file_name': '0.png'}\n")
    assert check(family, flags) == (2, set())
    assert (check.out, "error: not checked: " in check.err, reason in check.err) == ("", True, True)


def test_pictures_in_an_archive_are_not_called_missing(check):
    write(pairs("a"))
    shutil.make_archive("packed/all", "zip", "set")
    assert check("pix2pix", "--train_data_dir packed") == (2, set())
    assert "is in an archive" in check.err


def test_a_command_without_data_and_data_without_a_command(check, capsys):
    assert check("flux", "") == (2, set())
    assert "add --dataset_name or --jsonl_for_train" in check.err
    assert main(["--train_data_dir", "set"]) == 2
    assert "give your whole training command" in capsys.readouterr().err


def test_a_whole_command(check):
    picture("set/a.png", size=(100, 100))
    Path("mine.py").write_text(SCRIPTS["inversion"])
    done = started("check", "--target", "diffusers", "--", "accelerate", "launch", "mine.py", "--train_data=set")
    assert (done.returncode, "set/a.png: tiny: its 100x100 pixels are enlarged to 256" in done.stdout) == (1, True)


def test_a_target_that_names_dreambooths_check_gets_this_one(tmp_path):
    (tmp_path / "diffusers/own").mkdir(parents=True)
    (tmp_path / "diffusers/own/swap.patch").write_text("Subject: Swap\n\n@@ a.py @@\n- $x.old\n+ $x.new\n")
    (tmp_path / "diffusers/target.txt").write_text("Check: diffmend_plugins.dreambooth.check\n")
    assert Catalog([tmp_path]).target("diffusers").tools["check"] == main.__module__
