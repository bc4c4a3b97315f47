"""Plants each kind of fault in a clean script, and expects `audit` to report it."""

import json
import re
import shutil

import pytest

from diffmend.planning import likeliest
from diffmend_plugins.audit.auditor import Unfit
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS, STEPS

pytestmark = pytest.mark.target("diffusers", one_pin=True)
BACKWARD = "accelerator.backward(loss)"
PLANTS = {
    "a crash": ("lora", "plain", BACKWARD, "1 / 0", "crash", r"crash at line \d+: ZeroDivisionError"),
    "a tensor left on the CPU": ("lora_flux", "cache", "(latent_rows).sample()", "(latent_rows).sample().cpu()", "crash", "at least two devices"),
    "swapped images": ("lora", "prior2", "(pixel_values).l", "(pixel_values.flip(0)).l", "fault", "20 of 20 rows misp"),
    "swapped pooled embeddings": ("lora_flux", "captions", "ions=pooled_prompt_embeds", "ions=pooled_prompt_embeds.flip(0)", "fault", "^8 of 10 rows mispaired$"),
    "one caption for all": ("lora_flux", "captions", "states=prompt_embeds", "states=prompt_embeds[:1]", "fault", "^4 of 10 rows mispaired$"),
    "swapped masks": ("lora_sana", "captions", "mask=prompt_attention_mask", "mask=prompt_attention_mask.flip(0)", "fault", "of 10 rows mispaired$"),
    "padding on the left": ("lora_qwen_image", "captions", "states_mask=prompt_embeds_mask", "states_mask=None if prompt_embeds_mask is None else (prompt_embeds.copy_(prompt_embeds.flip(1)), prompt_embeds_mask.flip(1))[1]", "fault", "rows mispaired$"),
    "an unused image": ("lora", "plain", "return self._length", "return self._length - 1", "fault", "^1 of 5 images never used"),
    "no prior weight": ("lora", "prior1", "args.prior_loss_weight *", "", "fault", "^10 of 20 rows misweighted$"),
    "swapped weights": ("lora_flux", "weight1", "chunk(weighting,", "chunk(weighting.flip(0),", "fault", "^20 of 20 rows misweighted$"),
    "no snr weight": ("lora_sdxl", "weight2", "* mse_loss_weights", "", "fault", "of 20 rows misweighted$"),
    "swapped sources": ("lora_flux_kontext", "source", "input, packed_cond_input]", "input, packed_cond_input.flip(0)]", "fault", "^8 of 8 rows with a wrong source"),
    "ranks with the same data": ("lora", "ranks", "data_position.batches(train_dataloader, epoch)", "__import__('accelerate').utils.send_to_device(collate_fn([train_dataset[row]]), 'cuda') for row, _ in enumerate(2 * [*data_position.batches(train_dataloader, epoch)])", "fault", "^[45] of [0-9]+ rows also trained by"),
    "a frozen encoder": ("lora", "enc", "= prompt_embeds[0]", "= prompt_embeds[0].detach()", "fault", r"^the text encoder gets no gradient; CLIPTextModel has 8 tensors in the optimizer, and none got a gradient in 6 steps. \[no-gradient]$"),
    "a frozen model in the optimizer": ("lora", "plain", "    # Dataset and DataLoaders creation:", "    optimizer.add_param_group({'params': list(vae.parameters())})", "fault", r"^AutoencoderKL has \d+ tensors in the optimizer, and none got a gradient in 6 steps. \[no-gradient]$"),
    "gradients that pile up": ("lora", "hub", "optimizer.zero_grad()", "pass", "fault", r"\[not-zeroed]$"),
    "the same noise at each step": ("lora", "hub", "torch.randn_like(model_input)", "torch.randn(model_input.shape, generator=torch.Generator().manual_seed(0)).to(model_input)", "fault", r"^The noise of step 2 is that of an earlier step. \[repeated-noise]$"),
    "another loss": ("lora", "plain", "F.mse_loss", "F.l1_loss", "not-measured", "no weighted squared error in 10 of 10"),
    "changed embeddings": ("lora", "plain", "= prompt_embeds[0]", "= prompt_embeds[0] + 0.001", "not-measured", "caption could not be read"),
    "other latents": ("lora", "plain", "bsz, channels,", "model_input = model_input.abs(); bsz, channels,", "not-measured", "image could not be read"),
    "no step": ("lora", "plain", BACKWARD, "pass", "fault", "^No weight has a gradient.*; not measured: no training step"),
    "a missing library": ("lora", "plain", BACKWARD, "import absent_library", "not-measured", "absent_library"),
    "nothing but a trigger word": ("lora_flux", "captions", '= batch["prompts"]', '= ["TOK, " + each for each in batch["prompts"]]', "ok", "^ok$"),
}  # fmt: skip


@pytest.fixture
def planted(trees, auditor, tmp_path):
    def plant(name, old, new):
        text = (trees.patched / f"examples/dreambooth/train_dreambooth_{name}.py").read_text()
        assert old in text
        (tmp_path / "mine.py").write_text(text.replace(old, new))
        return auditor.subject(tmp_path / "mine.py", f"train_dreambooth_{name}.py")

    return plant


@pytest.mark.parametrize(("name", "scenario", "old", "new", "state", "text"), PLANTS.values(), ids=PLANTS)
def test_a_planted_fault_is_reported(auditor, planted, name, scenario, old, new, state, text):
    cell = auditor.cell(planted(name, old, new), SCENARIOS[scenario])
    assert (cell["state"], bool(re.search(text, cell["text"]))) == (state, True), cell["text"]


@pytest.mark.parametrize(
    ("name", "old", "new", "text"),
    [
        ("decoder", '{"image_embeds": image_embeds}', '{"image_embeds": 2 * image_embeds}', "the image's embedding"),
        ("decoder", "target = noise", "target = latents", "does not ask for epsilon"),
        ("prior", "(image_embeds - clip_mean) / clip_std", "image_embeds / clip_std", "the image's latent"),
    ],
)
def test_kandinsky_is_held_against_its_pipelines(auditor, trees, tmp_path, name, old, new, text):
    origin = f"train_text_to_image_{name}.py"
    script = (trees.patched / "examples/kandinsky2_2/text_to_image" / origin).read_text()
    assert old in script
    (tmp_path / "mine.py").write_text(script.replace(old, new))
    assert text in auditor.cell(auditor.subject(tmp_path / "mine.py", origin), scenarios_of(origin)["infer"])["text"]


def test_an_optimizer_of_frozen_weights_is_stuck(auditor, trees):
    """Loading a checkpoint adds a second adapter there, and freezes the first."""
    script = trees.stock / "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"
    assert "frozen weights alone" in auditor.cell(auditor.subject(script), SCENARIOS["resume"])["faults"]["stuck"]


def test_a_hanging_script_is_stopped(auditor, planted, monkeypatch):
    subject = planted("lora", BACKWARD, "__import__('time').sleep(1000)")
    monkeypatch.setattr(auditor, "limit", 2)
    first, *others = [cell["text"] for _, cell in auditor.cells(subject, STEPS.values())]
    assert first == "not measured: Timeout: stopped after 2 s"
    assert set(others) == {"not measured: plain hung; --limit allows more time"}


def test_a_script_cannot_replace_its_owners_weights(auditor, planted, tmp_path):
    precious = tmp_path / "real" / "pytorch_lora_weights.safetensors"
    precious.parent.mkdir()
    precious.write_text("a week of training")
    subject = planted(
        "lora", "    main(args)", f"    args.output_dir = {json.dumps(str(precious.parent))}; main(args)"
    )
    cell = auditor.cell(subject, SCENARIOS["plain"])
    assert (cell["state"], f"would write to {precious.parent}" in cell["text"]) == ("not-measured", True)
    assert precious.read_text() == "a week of training"


def test_a_script_that_cannot_be_measured_says_why(trees, auditor, planted, tmp_path):
    with pytest.raises(Unfit, match="does not start: SyntaxError"):
        planted("lora", BACKWARD, "(")
    with pytest.raises(Unfit, match="no denoiser"):
        auditor.subject(shutil.copyfile(trees.stock / "setup.py", tmp_path / "other.py"))


def test_no_patch_pulls_in_what_observes(trees):
    """import-linter sees to the other direction."""
    patches = "".join(patch.path.read_text() for patch in trees.target.patches.values())
    fixes = set(re.findall(r"from diffmend_plugins\.(\w+)", patches))
    assert "batches" in fixes
    assert fixes.isdisjoint(["audit", "tiny", "tracer", "harness"])


def test_a_copy_is_audited_as_its_original_even_where_it_cannot_be_patched(trees, tmp_path):
    paths = list(filter(trees.target.audits, trees.target.paths))
    assert len(paths) == 55
    for path in paths:
        (tmp_path / "mine.py").write_text((trees.stock / path).read_text().replace("DreamBoothDataset", "MyData"))
        assert likeliest(tmp_path / "mine.py", trees.target, paths) == path
