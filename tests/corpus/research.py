"""How to run the research projects of diffusers that `scan` recognises, and what some of them need for that."""

import hashlib
import json
import shutil
from importlib import import_module

from tests.corpus.diffusers_runs import run


def make_shards(folder, model, images):
    """The rows are all alike, since webdataset shuffles by the clock. The script crashes at the end of a shard."""
    with import_module("webdataset").TarWriter(str(folder / "shard.tar")) as shard:
        picture = min(images.glob("instance*.png")).read_bytes()
        sizes = {"original_width": 512, "original_height": 512, "pwatermark": 0.1}
        for row in range(1100):
            shard.write({"__key__": str(row), "png": picture, "txt": "a toy", "json": json.dumps(sizes)})


def copy_with_input_channels(model, copy, channels):
    shutil.copytree(model, copy)
    unet = import_module("diffusers").UNet2DConditionModel.from_pretrained(model / "unet")
    padding = (0, 0, 0, 0, 0, channels - unet.config.in_channels)
    unet.conv_in.weight.data = import_module("torch").nn.functional.pad(unet.conv_in.weight.data, padding)
    unet.register_to_config(in_channels=channels)
    unet.save_pretrained(copy / "unet")


def make_editing_model(folder, model, images):
    copy_with_input_channels(model, folder / "model", 8)


def make_inpainting_model(folder, model, images):
    """With five more input channels, and a VAE that shrinks by 8 as the masks do."""
    diffusers = import_module("diffusers")
    copy_with_input_channels(model, folder / "model", 9)
    import_module("diffmend_plugins.tiny.parts").tiny_vae(4).save_pretrained(folder / "model" / "vae")
    index = json.loads((model / "model_index.json").read_text())  # the old inpainting pipeline asks for its version
    (folder / "model" / "model_index.json").write_text(
        json.dumps({**index, "_diffusers_version": diffusers.__version__})
    )


def make_masked_rows(folder, model, images):
    make_inpainting_model(folder, model, images)
    datasets = import_module("datasets")
    files = sorted(map(str, images.glob("*.png")))
    rows = datasets.Dataset.from_dict({"image": files, "mask_0": files, "prompt": ["a toy"] * len(files)})
    for column in ("image", "mask_0"):
        rows = rows.cast_column(column, datasets.Image())
    for split in ("train", "test"):
        rows.to_parquet(folder / "rows" / f"{split}.parquet")


def make_embeddings(folder, model, images):
    """The script fixes their sizes. Their value is what the probe reads as the instance prompt."""
    transformer = import_module("diffusers").SD3Transformer2DModel
    shutil.copytree(model, folder / "model")
    config = {**transformer.load_config(model / "transformer"), "joint_attention_dim": 4096}
    transformer.from_config({**config, "pooled_projection_dim": 2048}).save_pretrained(folder / "model/transformer")
    row = {"prompt_embeds": [1 / 64] * 154 * 4096, "pooled_prompt_embeds": [1 / 64] * 2048}
    rows = [{**row, "image_hash": hashlib.sha256(file.read_bytes()).hexdigest()} for file in images.glob("*.png")]
    import_module("pandas").DataFrame(rows).to_parquet(folder / "embeddings.parquet")


_OWN_MODEL = "--pretrained_model_name_or_path={made}/model"
_SHARDS = "--train_shards_path_or_url={made}/shard.tar --eval_shards_path_or_url={made}/shard.tar"
_SHARDS += " --max_train_samples=3 --dataloader_num_workers=1"
_MASKED_ROWS = "--instance_data_dir={made}/rows --max_train_steps=6 --resolution=512"  # it fixes that size
# By a glob of the path: the release whose libraries run it, and its run where that is not the usual one.
RUNS = {
    "controlnet/*": ("", run("resume", _SHARDS, make=make_shards)),
    "dreambooth_inpaint/*": ("v0.24.0", run("resume", f"{_OWN_MODEL} --resolution=32", make=make_inpainting_model)),
    "instructpix2pix_lora/*": ("v0.33.0", run("resume", _OWN_MODEL, make=make_editing_model)),
    "lpl/*": ("v0.33.0", run("resume")),
    "multi_subject_dreambooth/*": ("v0.24.0", run("resume")),
    "multi_subject_dreambooth_inpainting/*": (
        "v0.24.0",
        run("resume", f"{_OWN_MODEL} {_MASKED_ROWS}", "--instance_prompt", make=make_masked_rows),
    ),
    "multi_token_textual_inversion/*": ("v0.24.0", run("resume")),
    "scheduled_huber_loss_training/*": ("v0.30.0", run("resume")),
    "sd3_lora_colab/*": (
        "v0.30.0",
        run("resume", f"{_OWN_MODEL} --data_df_path={{made}}/embeddings.parquet", make=make_embeddings),
    ),
}
