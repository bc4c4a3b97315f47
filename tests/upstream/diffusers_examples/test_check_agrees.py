"""DreamBooth's `check` against the script itself, stock and patched: both must make the same of a folder."""

from io import BytesIO

import pytest
from PIL import Image

from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from diffmend_plugins.harness.forkserver import Failure
from diffmend_plugins.tools.dreambooth import check
from tests.upstream.diffusers_examples import dreambooth_forked
from tests.upstream.matrix import thorough

pytestmark = pytest.mark.target("diffusers", one_pin=True)
PROMPT = "sks stuffed animal"


def picture(grey):
    file = BytesIO()
    Image.new("L", (16, 16), grey).save(file, "PNG")
    return file.getvalue()


# Each adds files to a folder of two pictures, and flags to the command.
CASES = {
    "captions and odd names": (
        {"0.txt": b"black", "x.png.bak": picture(102), ".hidden.png": picture(153), "LICENSE": b"MIT", "a.pdf": b"%"},
        [],
    ),
    "odd names": ({"x.png.bak": picture(102), ".hidden.png": picture(153)}, []),
    "caption column": ({"metadata.jsonl": b'{"file_name": "0.png", "text": "a"}'}, ["--caption_column", "text"]),
    "utf-16": ({"0.txt": "black".encode("utf-16")}, []),
    "cp1252": ({"0.txt": "wei\xdf".encode("cp1252")}, []),
    "damaged": ({"2.png": b""}, []),
}


@pytest.mark.with_patches("text-captions")
@pytest.mark.parametrize("name", ["lora_lumina2", *thorough("lora_sdxl")])
@pytest.mark.parametrize("files_and_flags", CASES.values(), ids=list(CASES))
def test_check_reads_a_folder_as_the_script_does(auditor, tree, tmp_path, monkeypatch, name, files_and_flags):
    """It fails where the script stops, and otherwise lists the very pictures and captions that are trained on."""
    files, more = files_and_flags
    script, folder = tree / f"examples/dreambooth/train_dreambooth_{name}.py", tmp_path / "dog"
    folder.mkdir()
    for file, content in {"0.png": picture(0), "1.png": picture(51), **files}.items():
        (folder / file).write_bytes(content)
    own = ["--instance_data_dir", str(folder), *more]

    listed, pictures = [], check.with_pictures
    monkeypatch.setattr(
        check, "with_pictures", lambda entries: pictures(listed.append(each) or each for each in entries)
    )
    status = check.main([*own, "--resolution", "16", "--script", str(script)])

    with auditor.prepared(auditor.subject(script), SCENARIOS["plain"]._replace(batch=1, images=2), 1) as (_, flags, _):
        try:
            (seen,) = auditor.server.run(
                dreambooth_forked.batches, str(script), [*flags, *own], tmp_path.parent, folder=tmp_path
            )
        except Failure as failure:
            if failure.kind not in ("ValueError", "UnidentifiedImageError"):
                raise
            seen = None
    assert status == (1 if seen is None else 0)
    if seen is None:
        return
    trained = {round((pixels[0] + 1) * 127.5): caption for pixels, caption in seen}
    assert trained == {Image.open(each.source).getpixel((0, 0)): each.caption or PROMPT for each in listed}
