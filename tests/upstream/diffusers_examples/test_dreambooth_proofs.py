"""Each proof asks `audit`'s probe about one kind of fault, so that a script's other faults do not blur it."""

import pytest
from safetensors.torch import load_file

from diffmend_plugins.audit import forked
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.scenarios import EPOCHS
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from tests.upstream.diffusers_examples import dreambooth_forked
from tests.upstream.diffusers_examples.asserts import WEIGHTS_ELSEWHERE, assert_no, fails
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("diffusers", slow=True)
CACHES = ["latent-cache", "caption-cache"]
SHAPES = "must match|is invalid for input|out of bounds|but got list"


@pytest.fixture
def cell(auditor, tree, script):
    def run(scenario, **changes):
        return auditor.cell(auditor.subject(tree / script), SCENARIOS[scenario]._replace(**changes))

    return run


@pytest.mark.scripts("lora_sana")
@fails("rows misweighted", behind=["prompt-rows", "repeat-once", "clip-skip"])
def test_each_row_has_its_own_weight(cell, script):
    """Each row is weighed by its own timestep, and the class half by --prior_loss_weight."""
    assert_no(cell("edm" if "sdxl" in script else "weight1"), "misweighted")


@pytest.mark.scripts("train_dreambooth")
@fails("rows misweighted", behind=["clip-skip"])
def test_snr_weighs_the_instance_half(cell):
    """An instance row has the weight of its own timestep, and a class row --prior_loss_weight."""
    assert_no(cell("weight1"), "misweighted")


@pytest.mark.scripts("lora_sdxl")
@fails("8 of 20 rows mispaired", behind=["clip-skip"])
def test_prompts_come_in_the_order_of_the_images(cell):
    """Every row has its own prompt, with a frozen and with a trained text encoder."""
    assert_no(cell("prior2"), "mispaired")
    assert_no(cell("enc+p2"), "mispaired")


@pytest.mark.scripts("dreambooth_sd3")
@fails(f"crash.*({SHAPES})", behind=["split-weights"])
def test_each_row_gets_a_prompt(cell):
    """Every row has its own prompt, also in a short last batch."""
    assert_no(cell("prior2"), "mispaired")


@pytest.mark.scripts("hidream")
@fails(f"crash.*({SHAPES})", behind=["split-weights"])
def test_the_second_step_gets_its_prompts(cell):
    """Every row has its own prompt, at every step."""
    assert_no(cell("prior2", images=5), "mispaired")


@pytest.mark.scripts("lora_flux")
@fails(
    "crash.*(cannot be multiplied|max_sequence_length)|rows mispaired",
    behind=["split-weights", "wrapped-models", "encoder-device"],
    leaves=["prompt-rows"],
)
def test_a_trained_encoder_sees_each_prompt(cell):
    """Every row has its own prompt, and its gradient reaches the text encoder."""
    for scenario in ("enc+p1", "enc+p2"):
        found = cell(scenario, images=5)
        assert_no(found, "mispaired")
        assert "no gradient" not in found["text"]


@pytest.mark.scripts("dreambooth_flux")
@fails(r"crash.*on the same device.*(\(in embedding\)|index_select)")
def test_the_frozen_encoder_is_on_the_device(cell):
    """On one rank and two, every row has its own prompt, and its gradient reaches CLIP."""
    for scenario in ("enc", "r+enc"):
        assert (text := cell(scenario)["text"]) == "ok", text


@pytest.mark.scripts("lora_flux")
@fails("rows mispaired|images never used", behind=["wrapped-models"], leaves=["caption-cache"])
def test_cached_latents_meet_their_captions(cell):
    """On two ranks, every cached image is used, with its own caption and source image."""
    assert_no(cell("r+cache", images=4), "mispaired", "unused", "wrong_sources")


@pytest.mark.scripts("lora_sd3")
@fails(r"crash.*Input type \(c10::BFloat16\) and bias type \(float\)", behind=["latent-cache"])
def test_the_cache_is_filled_under_mixed_precision(cell):
    """In bfloat16, every cached image is used, with its own caption."""
    assert_no(cell("cache", switches=("--cache_latents", "--mixed_precision=bf16")), "mispaired", "unused")


@pytest.mark.scripts("kontext")
@fails("rows mispaired")
def test_cached_captions_meet_their_images(cell):
    """On two ranks without the latent cache, every image has its own caption."""
    assert_no(cell("ranks", captions=True, seeded=True), "mispaired")


@pytest.mark.scripts("klein")
@fails("images never used: .*class", behind=["repeat-once"])
def test_every_class_image_is_used(cell):
    """All 5 class images are used beside 3 instance images, from the caches too."""
    assert_no(cell("cache+p", batch=1, prior=True), "unused")


@pytest.mark.scripts("lora_sdxl")
@fails("a rank lists [123] of 4 class images")
@pytest.mark.parametrize("slow_at", ["counting", "saving"])
def test_ranks_wait_for_the_class_images(auditor, tree, script, slow_at, tmp_path):
    """Both ranks list the same 4 generated images and take 2 steps, whenever one of them is late."""
    subject, scenario = auditor.subject(tree / script), scenarios_of(script)["prior1"]._replace(images=2)
    with auditor.prepared(subject, scenario, epochs=1) as (_, flags, _):
        flags[flags.index("--num_class_images") + 1] = 4
        flags += ["--class_data_dir", tmp_path / "class", "--sample_batch_size", 1]
        (tmp_path / "class").mkdir()
        arguments = (str(subject.script), flags, tmp_path.parent, tmp_path, slow_at)
        first, second = auditor.server.run(dreambooth_forked.generating_ranks, *arguments, folder=tmp_path, ranks=2)
    assert first == second == {"images": sorted(path.name for path in tmp_path.glob("class/*")), "steps": 2}


@pytest.mark.scripts("z_image")
@fails("1 of 5 images never used", behind=["repeat-once", "short-buckets"])
def test_leftover_images_are_used(cell):
    """All 5 images are used in batches of 2, and 3 images in batches of 4, and every batch is full."""
    for scenario, batch in (("plain", 2), ("few", 4)):
        found = cell(scenario)
        assert_no(found, "unused")
        assert found["rows"] % (EPOCHS * batch) == 0


@pytest.mark.scripts("krea2")
@fails(
    "ZeroDivisionError",
    behind=["leftover-images", "repeat-once", *CACHES],
)
def test_a_bucket_smaller_than_a_batch(cell):
    """All 3 images are used in batches of 4."""
    assert_no(cell("few"), "unused", "mispaired")


@pytest.mark.scripts("z_image")
@fails("also trained by the other rank", behind=CACHES)
def test_ranks_share_out_the_images(cell):
    """No image goes to both ranks without a seed, and none is left out of every epoch with the cache."""
    assert_no(cell("ranks"), "doubled")
    assert_no(cell("r+cache"), "unused")


@pytest.mark.scripts("krea2")
@fails("ZeroDivisionError")
def test_fewer_batches_than_ranks(cell):
    """The run stops at start-up, and says what to change."""
    text = cell("ranks", images=1)["text"]
    assert text == "ok" or "too few for 2 processes. Lower --train_batch_size" in text, text


@pytest.mark.scripts("flux2_img2img")
@fails("8 of 8 rows with a wrong source image")
def test_a_bright_source_image_stays_as_it_is(cell):
    """Every source image reaches the transformer with the grey that its file has."""
    assert_no(cell("source"), "wrong_sources")


@pytest.mark.scripts("ideogram4")
@fails("crash.*stack expects each tensor to be equal size", behind=["leftover-images", "class-images", *CACHES])
def test_ideogram_takes_buckets(cell):
    """Wide and square images are all used, each with its own prompt."""
    assert_no(cell("buckets"), "unused", "mispaired")


@pytest.mark.scripts("lumina2")
@fails("crash.*'DistributedDataParallel' object has no attribute", behind=["encoder-prompts", *CACHES])
def test_models_on_two_ranks(cell, script):
    """Two ranks train on every image, with its own caption."""
    assert_no(cell("r+enc" if "_sd" in script else "r+cache"), "unused", "mispaired")


@pytest.mark.scripts("sdxl_advanced")
@pytest.mark.fails_on_stock("TypeError", "missing 1 required positional argument: 'clip_skip'", at="main")
def test_clip_skip_reaches_both_prompts(auditor, tree, script, tmp_path):
    """Both prompts are encoded as the pipeline does it with that clip_skip, bit for bit."""
    subject, model = auditor.subject(tree / script), tmp_path / "model"
    auditor.server.run(dreambooth_forked.deeper_sdxl, model, folder=tmp_path)
    with auditor.prepared(subject, SCENARIOS["prior1"], epochs=1) as (data, flags, _):
        flags += ["--pretrained_model_name_or_path", model, "--clip_skip", 1]
        arguments = (str(subject.script), flags, auditor.scratch, model, [data.instance_prompt, data.class_prompt])
        assert auditor.server.run(dreambooth_forked.skipped_layers, *arguments, folder=tmp_path) == [[[1], [1]]]


@pytest.mark.scripts("sd15_advanced")
@pytest.mark.fails_on_stock("SafetensorError", "No such file or directory", at="save_embeddings")
def test_the_learned_tokens_are_saved(auditor, tree, script, tmp_path):
    """The folder gets the embeddings that a bare --output_dir gets, bit for bit."""
    subject = auditor.subject(tree / script)
    with auditor.prepared(subject, SCENARIOS["ti+p"]._replace(batch=1), epochs=1) as (_, flags, _):
        for output in ("kite", "runs/kite"):
            arguments = (str(subject.script), [*flags, "--output_dir", output], tmp_path.parent)
            auditor.server.run(forked.train, *arguments, folder=tmp_path)
    bare, nested = (load_file(tmp_path / each / "kite_emb.safetensors") for each in ("kite", "runs/kite"))
    assert bare
    assert differing(nested, bare) == []


@pytest.mark.scripts("krea2")
@pytest.mark.fails_on_stock("RuntimeError", WEIGHTS_ELSEWHERE, behind=["repeat-once"])
def test_the_vae_encodes_while_it_is_on_the_device(auditor, tree, script):
    """With --offload, the weights are those of a run without it."""
    subject, scenario = auditor.subject(tree / script), SCENARIOS["plain"]._replace(images=2, batch=1)
    weights = auditor.weights(subject, scenario._replace(switches=("--offload",)))
    assert weights
    assert weights == auditor.weights(subject, scenario)
