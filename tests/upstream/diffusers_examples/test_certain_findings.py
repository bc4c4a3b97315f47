"""A finding that is certain of a stock script is not certain of a copy that has mended the fault, or never reaches it."""

import json
import re
from pathlib import Path

import pytest

from tests.engine.project import diffmend

pytestmark = pytest.mark.target("diffusers", one_pin=True)
PIX2PIX, PIX2PIX_XL = "train_instruct_pix2pix", "train_instruct_pix2pix_sdxl"
LORA, ADAPTER, CONTROL_XL = "train_text_to_image_lora", "train_t2i_adapter_sdxl", "train_controlnet_sdxl"

# What the copy does: the script, the patch, and the pattern and replacement that make the copy.
COPIES = {
    "clips the model's weights": (LORA, "clip-lora", r"(params_to_clip =) \w+", r"\1 unet.parameters()"),
    "freezes the UNet first": (ADAPTER, "frozen-unet", r"( +)(vae.requires_grad_)", r"\1unet.requires_grad_(False)\n\1\2"),
    "never validates": (CONTROL_XL, "float32-validation", r"= log_validation\(", "= dict("),
    "has a data set of its own": ("textual_inversion_sdxl", "stray-files", r"= TextualInversionDataset\(", "= mine.Rows("),
    "crops in a data set of its own": ("textual_inversion_sdxl", "center-crop", r"= TextualInversionDataset\(", "= mine.Rows("),
    "widens a narrow base alone": (PIX2PIX, "wide-input", r"(?m)^    (with torch.no_grad\(\):\n +new_conv)", r"    if unet.conv_in.in_channels < 8:\n      \1"),
    "prepares no encoder": ("train_dreambooth_sd3", "wrapped-models", r"(prepare\(\s+transformer,)(\s+text_encoder_\w+,)+", r"\1"),
    "saves no encoder": ("train_dreambooth_flux", "resume-encoders", r"(prepare\(\s+transformer,)(\s+text_encoder_\w+,)+", r"\1"),
    "has a default seed": (PIX2PIX, "no-seed", r'("--seed", type=int, default=)None', r"\g<1>42"),
    "declares its seed elsewhere": (PIX2PIX, "no-seed", r'parser.add_argument\("--seed".*', "mine.add_seed(parser)"),
    "validates after an update alone": (PIX2PIX_XL, "validation-times", r"(?m)^( +)(if global_step % args.validation_steps)", r"\1if accelerator.sync_gradients:\n\1  \2"),
    "makes time ids for each row": (PIX2PIX_XL, "short-batch", r"(\n +)(added_cond_kwargs = )", r"\1add_time_ids = time_ids_of(batch)\1\2"),
    "drops a short batch": (PIX2PIX_XL, "short-batch", r"shuffle=True,", "shuffle=True, drop_last=True,"),
    "keeps its weights in float32": (LORA, "launcher-fp16", r"weight_dtype = torch.float16", "weight_dtype = torch.float32"),
    "casts the pipeline that it validates with": (LORA, "launcher-fp16", r"pipeline.to\(accelerator.device", r"\g<0>, dtype=torch.float16"),
    "never casts its UNet": (CONTROL_XL, "embedding-dtype", r"unet.to\(accelerator.device, dtype=weight_dtype\)", "unet = accelerator.prepare(unet)"),
    "casts the embeddings as it collates": (CONTROL_XL, "embedding-dtype", r'("prompt_ids": prompt_ids)', r"\1.half()"),
    "leaves the scheduler unprepared": ("train_text_to_image_sdxl", "rank-schedule", r"(train_dataloader), lr_scheduler", r"\1"),
    "clamps the ratio, near the fix": (LORA, "zero-snr", r"(\n +)(snr = compute_snr.*)", r"\1\2\1snr.clamp_(min=1e-9)"),
    "casts a variable of the fix, far from it": (LORA, "noise-precision", r"(\n +)(latents = latents \* .*)", r"\1\2\1latents = latents.float()" + "\n" * 20),
    "refuses the flag of the condition": (LORA, "resume-path", r"(\n +)(args = parse_args\(\))", r"\1\2\1assert not args.resume_from_checkpoint"),
}  # fmt: skip


def findings_in(text, file):
    """Whether each is certain."""
    file.write_text(text, encoding="utf-8")
    (script,) = json.loads(diffmend("scan", "--target", "diffusers", "--json", file).out)["scripts"]
    return {finding["patch"]: finding["certain"] for finding in script["findings"]}


def text_of(trees, stem):
    (path,) = [path for path in trees.target.paths if Path(path).stem == stem]
    return (trees.stock / path).read_text(encoding="utf-8")


@pytest.mark.parametrize("case", COPIES)
def test_a_copy_without_the_fault_is_not_told_that_it_has_it(trees, tmp_path, case):
    stem, patch, pattern, replacement = COPIES[case]
    stock, file = text_of(trees, stem), tmp_path / "train.py"
    assert findings_in("# mine\n" + stock, file)[patch]
    assert not findings_in(re.sub(pattern, replacement, stock), file).get(patch)


def test_an_edit_that_has_nothing_to_do_with_a_fault_leaves_it_certain(trees, tmp_path):
    stock, file = text_of(trees, LORA), tmp_path / "train.py"
    edited = stock.replace("def main():", "def main():\n    mine = os.nice(5)").replace(
        "latents = latents * vae.config.scaling_factor",
        "latents = latents * vae.config.scaling_factor; print(latents)",
    )
    before, after = findings_in(stock, file), findings_in(edited, file)
    assert [after[name] for name in ("noise-precision", "zero-snr", "resume-path")] == [True] * 3
    assert before.keys() == after.keys()


def test_a_finding_without_a_command_has_the_sentence_of_its_script(trees):
    def message(stem, patch):
        (path,) = [path for path in trees.target.paths if Path(path).stem == stem]
        (script,) = json.loads(diffmend("scan", "--json", trees.stock / path).out)["scripts"]
        return next(finding["message"] for finding in script["findings"] if finding["patch"] == patch)

    assert "the velocity of the first timesteps" in message(CONTROL_XL, "noise-precision")
    assert "runs too fast" in message(ADAPTER, "rank-schedule")
    assert "--complex_human_instruction is not empty." in message("train_dreambooth_lora_sana", "sana-instruction")


def test_a_flux_control_copy_that_gained_a_controlnet_keeps_its_origin(trees, tmp_path):
    text = text_of(trees, "train_control_lora_flux").replace("FluxControlPipeline", "MyPipeline")
    findings = findings_in(text + "\nfrom mine import FluxControlNetModel\n", tmp_path / "train.py")
    assert findings["norm-names"] is False  # found, as "may": the copy's own line makes the `pipeline` of the fix
    assert "epoch-schedule" not in findings
