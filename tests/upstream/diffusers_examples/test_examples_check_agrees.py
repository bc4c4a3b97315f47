"""`check` against the patched scripts beyond DreamBooth, one for each way of loading data."""

import json

import pytest
from PIL import Image

from diffmend_plugins.audit.scenarios import words_of
from diffmend_plugins.harness.forkserver import Failure
from diffmend_plugins.tools import check
from diffmend_plugins.tools.examples.script import read_script
from tests.upstream.diffusers_examples import check_forked
from tests.upstream.matrix import thorough
from tests.upstream.proofs import load_target

pytestmark = pytest.mark.target("diffusers", one_pin=True)
EDITS = "--original_image_column conditioning_image --edited_image_column image --edit_prompt_column text"
COMMANDS = {
    "controlnet": "controlnet/train_controlnet.py --train_data_dir set",
    "jsonl": "flux-control/train_control_flux.py --jsonl_for_train set/rows.jsonl",
    "pix2pix": f"instruct_pix2pix/train_instruct_pix2pix.py --train_data_dir set --center_crop {EDITS}",
    "text": "text_to_image/train_text_to_image.py --dataset_name set",
    "inversion": "textual_inversion/textual_inversion.py --train_data_dir set --placeholder_token <it> --initializer_token a",
}


def scene(path, width, height):
    """Its left three eighths are dark, whatever its shape."""
    image = Image.new("L", (width, height), 255)
    image.paste(0, (0, 0, width * 3 // 8, height))
    image.save(path)


def write_data(folder, way, case):
    folder.mkdir()
    scene(folder / "a.png", 64, 32)
    scene(folder / "b.png", *((32, 32) if case == "square control" else (128, 64)))
    if case == "damaged":
        (folder / "b.png").write_bytes(b"")
    control, caption = "gone.png" if case == "gone" else "b.png", None if case == "no caption" else "a wall"
    if way == "jsonl":
        row = {"image": "set/a.png", "conditioning_image": f"set/{control}"}
    elif case == "control as text":
        row = {"file_name": "a.png", "conditioning_image": f"set/{control}"}
    else:
        row = {"file_name": "a.png", "conditioning_image_file_name": control}
    rows = [json.dumps({**row, "text": text}) for text in ("a door", caption)]
    (folder / ("rows.jsonl" if way == "jsonl" else "metadata.jsonl")).write_text("\r\n".join(rows), "utf-8-sig")


@pytest.mark.parametrize(
    ("way", "case", "error", "finding"),
    [
        ("controlnet", "square control", None, "misaligned"),
        ("controlnet", "control as text", "ValueError", "wrong column"),
        *thorough(
            ("controlnet", "sound", None, None),
            ("jsonl", "square control", None, None),
            ("jsonl", "gone", "FileNotFoundError", "missing"),
            ("pix2pix", "sound", None, None),
            ("pix2pix", "square control", None, "misaligned"),
            ("text", "no caption", "ValueError", "no caption"),
            ("inversion", "sound", None, None),
            ("inversion", "damaged", "ValueError", "unreadable"),
        ),
    ],
)
def test_check_fails_where_the_script_stops_or_misaligns(
    auditor, trees, tmp_path, monkeypatch, capsys, way, case, error, finding
):
    name, *own = f"{COMMANDS[way]} --resolution 32".split()
    script = trees.patched / "examples" / name
    write_data(tmp_path / "set", way, case)
    monkeypatch.chdir(tmp_path)
    status = check.main(["--script", str(script), *own, "--cache_dir", "checked"])
    verdict = capsys.readouterr().out.splitlines()[-1]
    assert (status, (finding or "No problem found") in verdict) == (1 if finding else 0, True)

    subject = auditor.subject(script)
    values = {"--cache_dir": "cache", "--output_dir": "out", "--train_batch_size": 1, "--max_train_steps": 2}
    flags = [*words_of({**subject.model_flags, **values}, subject.options), *own]
    arguments = (check_forked.dark_widths, str(script), flags, tmp_path.parent)
    if error:
        with pytest.raises(Failure) as failure:
            auditor.server.run(*arguments, folder=tmp_path)
        assert failure.value.kind == error
        return
    (seen,) = auditor.server.run(*arguments, folder=tmp_path)
    assert {max(widths) - min(widths) > 1 for widths in seen} == {finding == "misaligned"}


def test_check_knows_how_each_covered_script_loads(trees):
    """A new way of loading upstream would otherwise end in `not checked`, unnoticed."""
    target = load_target("diffusers")
    ways = {}
    for path in target.groups["examples"]:
        script = read_script(trees.patched / path)
        names = ("lists_folder", "loads_jsonl", "loads_folder", "loads_image_folder")
        (way,) = [name for name in names if getattr(script, name)]
        ways[way] = ways.get(way, 0) + 1
        assert script.loads_name != script.lists_folder
    assert ways == {"lists_folder": 2, "loads_jsonl": 4, "loads_folder": 4, "loads_image_folder": 6}
