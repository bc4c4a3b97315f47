"""`scan` reads every training command of upstream's READMEs, and settles most findings where data and model are local."""

import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.engine.project import ROOT, diffmend

pytestmark = pytest.mark.target("diffusers", one_pin=True)
MODEL = {
    "model_index.json": {"scheduler": ["diffusers", "EulerDiscreteScheduler"]},
    "scheduler/scheduler_config.json": {"prediction_type": "epsilon"},
    "unet/config.json": {"in_channels": 4},
    "vae/config.json": {"force_upcast": True},
}
LOCAL = {
    "pretrained_model_name_or_path": "model",
    "pretrained_vae_model_name_or_path": "model/vae",
    "instance_data_dir": "pictures",
    "class_data_dir": "class-pictures",
    "train_data_dir": "pictures",
    "dataset_name": "data",
}
# The other scripts read shards, lists of concepts or flags of their own, which `scan` does not look into.
WITH_FACTS = ("dreambooth", "examples", "video")
# The READMEs have their reader download these.
VALIDATION_PICTURES = (
    "conditioning_image_1.png conditioning_image_2.png openpose.png 2_pose_1024.jpg 3_pose_1024.jpg".split()
)


def blocks_of(trees):
    """Each code block that starts a covered script, with that script's upstream path."""
    covered = {Path(path).name: path for path in trees.target.paths if trees.target.audits(path)}
    for folder in sorted({Path(path).parent for path in covered.values()}):
        for readme in sorted((trees.stock / folder).glob("README*.md")):
            for text in re.findall(r"(?ms)^ *```\w*\n(.*?)^ *```", readme.read_text("utf-8")):
                started = re.search(r"(?:accelerate launch|python3?)\b[^\n]*?([\w-]+\.py)", text)
                if started and started[1] in covered:
                    yield text, covered[started[1]]


def lay_out_local_files(folder):
    for name, content in MODEL.items():
        (folder / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "model" / name).write_text(json.dumps(content))
    for name in ("pictures", "data"):
        (folder / name).mkdir()
        for number in range(5):
            Image.new("RGB", (48, 32)).save(folder / name / f"{number}.jpg")
    for name in VALIDATION_PICTURES:
        Image.new("RGB", (48, 32)).save(folder / name)
    rows = [json.dumps({"file_name": f"{number}.jpg", "text": "a dog"}) for number in range(5)]
    (folder / "data/metadata.jsonl").write_text("\n".join(rows))
    # As `accelerate config default`, which the READMEs ask for, writes it on one GPU.
    (folder / "hub/accelerate").mkdir(parents=True)
    (folder / "hub/accelerate/default_config.yaml").write_text('{"distributed_type": "NO", "mixed_precision": "no"}')


def test_every_command_is_read_and_at_most_one_finding_in_five_says_may(trees, tmp_path, monkeypatch):
    lay_out_local_files(tmp_path)
    # Two commands name the configuration for DeepSpeed that their README shows.
    shown = re.search(r"(?s)```yaml\n(.*?)```", (trees.stock / "examples/flux-control/README.md").read_text("utf-8"))
    (tmp_path / "accelerate_ds2.yaml").write_text(shown[1])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    names, with_facts = [], set()
    for number, (text, path) in enumerate(blocks_of(trees)):
        shutil.copy(trees.stock / path, tmp_path)
        for flag, local in LOCAL.items():
            text = re.sub(rf"""(--{flag})[= ]+("[^"]*"|'[^']*'|\S+)""", rf"\1={local}", text)
        text = re.sub(r"<([A-Z_]+)>", r"\1", text)  # for the reader to fill in
        names.append(f"{number}.sh")
        (tmp_path / names[-1]).write_text(text, "utf-8")
        if any(path in trees.target.groups[group] for group in WITH_FACTS):
            with_facts.add(names[-1])

    found = json.loads(diffmend("scan", "--json", *names).out)
    findings = []
    for command in found["commands"]:
        findings += command["findings"] if command["file"] in with_facts else []
    doubtful = [finding["message"] for finding in findings if not finding["certain"]]
    print(
        f"{len(names)} blocks, {len(found['commands'])} commands, {len(findings)} findings, {len(doubtful)} with may"
    )
    assert found["unchecked"] == []
    assert {command["file"] for command in found["commands"]} == set(names)
    assert (len(names) > 50, len(doubtful) <= len(findings) / 5) == (True, True), doubtful


def test_our_own_readmes_report_is_real(trees, tmp_path, monkeypatch):
    example = r"(?s)\$ cat train.sh\n(.*?)\$ python apply.py (.*?)\n(.*?)```"
    launch, command, report = re.findall(example, (ROOT / "README.md").read_text("utf-8"))[0]
    lay_out_local_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("model").rename("sdxl")
    for folder in ("dog", "dogs"):
        Path(folder).mkdir()
        for number in range(5):
            Image.new("RGB", (32, 32)).save(f"{folder}/{number}.jpg")
    shutil.copyfile(trees.stock / trees.target.scripts["lora_sdxl"], "mine.py")
    Path("train.sh").write_text(launch, "utf-8")
    assert diffmend(*command.split()).out == report
