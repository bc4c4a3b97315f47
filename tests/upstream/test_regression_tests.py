"""The tests that go to diffusers with each request, run as upstream runs them. `ci/requests` runs them all."""

import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from diffmend.patchfile import Catalog
from diffmend_plugins.audit import forked
from diffmend_plugins.audit.discovery import family_of
from diffmend_plugins.harness.forkserver import ENVIRONMENT, ForkServer
from tests.engine.project import diffmend, git

# Our tiny models stand in for those that the tests name on the Hub.
FAMILIES = {
    "tiny-stable-diffusion-torch": "sd",
    "tiny-stable-diffusion-xl-pipe": "sdxl",
    "tiny-flux-pipe": "flux",
    "tiny-flux-kontext-pipe": "flux",
    "tiny-qwenimage-pipe": "qwen_image",
    "tiny-sana-pipe": "sana",
    "tiny-sd3-pipe": "sd3",
    "tiny-hidream-i1-pipe": "hidream",
}
# And for these, the second model that a family's tiny one brings.
GUIDES = {"DavyMorgan/tiny-controlnet-sd3": "controlnet_sd3", "hf-internal-testing/tiny-adapter": "t2i_adapter"}
SHAPES = "must match|cannot be multiplied|is invalid for input"
FAILURES = {
    "adapter-checkpoint": "no attribute 'control_type'",
    "cache-dtype": "Input type",
    "caption-column": "DID NOT RAISE",
    "caption-masks": "'NoneType' object is not subscriptable",
    "center-crop": "AssertionError: the picture is squashed",
    "class-barrier": "AssertionError: a class image is not there yet",
    "class-images": "assert 2 == 4",
    "class-sizes": "AssertionError: the class row has another image's size",
    "clip-lora": "AssertionError: the gradient is not clipped",
    "clip-skip": "missing 1 required positional argument: 'clip_skip'",
    "clip-trained": "AssertionError: the gradient is scaled down too far",
    "column-names": "not in the dataset",
    "control-conditioning": "AssertionError: the control image has another range",
    "embedding-dtype": "same dtype",
    "embedding-path": "SafetensorError",
    "empty-prompts": "AssertionError: the draw is made once",
    "empty-rows": "AssertionError: the caption is not the empty text",
    "encoder-device": "AssertionError: T5 was left",
    "encoder-layers": "AssertionError: the pipeline reads other layers",
    "encoder-pivot": "AssertionError: the text encoder is still trained",
    "encoder-prompts": SHAPES,
    "epoch-schedule": "unsupported operand",
    "final-pipeline": "diffusion_pytorch_model.fp32",
    "final-validation": "KeyError: 'prompt_embeds'",
    "float32-validation": "assert 'invalid val",
    "frozen-unet": "AssertionError: the UNet has gradients",
    "ideogram-buckets": r"64, 64\]\) == torch.Size",
    "image-files": "UnidentifiedImageError",
    "input-bias": "AssertionError: the bias is another",
    "inversion-vae": "AssertionError: the VAE encodes in float16",
    "join-prompts": SHAPES,
    "latent-cache": "AssertionError: the latents are those of another image",
    "launcher-fp16": "AssertionError: the LoRA is in float16|unscale FP16",
    "launcher-precision": "AssertionError: the launcher is overruled",
    "leftover-images": "ZeroDivisionError",
    "loss-target": "AssertionError: the output is changed",
    "loss-weighting": "AssertionError: the loss is not weighted",
    "no-seed": "manual_seed expected a long",
    "norm-names": "AssertionError: the prefix is doubled",
    "offload-vae": "AssertionError: the VAE is offloaded",
    "own-vae": "AssertionError: another VAE is used",
    "pooled-dropout": "AssertionError: the pooled embedding is kept",
    "prediction-type": "assert 'epsilon' == 'v_prediction'",
    "prompt-order": "AssertionError: an instance image has the class prompt",
    "prompt-rows": SHAPES,
    "rank-order": "AssertionError: the processes have other orders",
    "rank-schedule": "AssertionError: the schedule is not over",
    "rank-shuffle": "AssertionError: both processes have the same image",
    "repeat-once": SHAPES,
    "resume-adapter": "AssertionError: the resumed run has other weights",
    "resume-encoders": "Wrong model supplied",
    "resume-path": "does not exist",
    "resume-position": "AssertionError: the resumed run has other weights",
    "resume-tokens": "AssertionError: the resumed run has other weights",
    "resume-weights": "AssertionError: the resumed run has other weights",
    "short-batch": "cannot be multiplied|is invalid for input",
    "short-buckets": "ZeroDivisionError",
    "source-mode": "AssertionError: the source is sampled",
    "source-range": "assert False",
    "special-tokens": "AssertionError: the start token is missing",
    "split-snr": SHAPES,
    "split-weights": SHAPES,
    "stale-cache": "AssertionError: the old embeddings are used",
    "table-dtype": "AssertionError: a table is in bfloat16",
    "target-blocks": "requirs_grad_",
    "token-dtype": "AssertionError: the tokens are not trained",
    "told-crops": "AssertionError: the coordinates are drawn anew",
    "vae-dtype": "Input type",
    "validation-draws": "AssertionError: the resumed run has other weights",
    "validation-dropout": "AssertionError: T5 validates with dropout",
    "validation-dtype": "but got dtype c10::Half|unscale FP16",
    "validation-runs": "unexpected keyword argument 'keep_fp32_wrapper'",
    "validation-times": "AssertionError: an epoch has 2 updates",
    "validation-tokens": "AssertionError: the pipeline lacks the new tokens",
    "wide-input": "must match the size",
    "wrapped-models": "'DistributedDataParallel' object has no attribute",
}
# Another crash comes first on the stock script. The commits that they require mend that, and are in before the test runs.
BEHIND_A_CRASH = {"resume-tokens", "token-dtype", "validation-dropout", "validation-tokens"}


def test_every_regression_test_is_listed():
    patches = Catalog().target("diffusers").patches.values()
    assert {patch.problem for patch in patches if patch.regression_tests} == set(FAILURES)


@pytest.fixture
def empty_hub():
    """With the Hub offline, older releases cannot load the LoRA that they saved. So it is online, here, and empty."""

    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever).start()
        yield {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        server.shutdown()


def build_models(names, clone):
    with closing(ForkServer([forked.__name__], [clone / "src"])) as server:
        for name in names:
            family = GUIDES.get(name) or FAMILIES.get(name.partition("/")[2])
            if family:
                server.run(forked.save_model, family_of(family), clone / name, folder=clone)
            if name in GUIDES:
                shutil.copytree(clone / name / "adapter", clone / name, dirs_exist_ok=True)
    for part in clone.glob("hf-internal-testing/tiny-hidream-i1-pipe/*_4"):
        shutil.copytree(part, clone / "hf-internal-testing/tiny-random-LlamaForCausalLM", dirs_exist_ok=True)


@pytest.mark.thorough
@pytest.mark.parametrize("problem", FAILURES)
def test_it_fails_without_its_fix_and_passes_with_it(trees_of, problem, empty_hub, tmp_path, monkeypatch):
    pin = "report" if problem == "join-prompts" else "v0.40.0"
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Test")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "test@example.invalid")
    git(tmp_path, "clone", "--quiet", str(trees_of("diffusers", pin).stock), "clone")
    clone, out = tmp_path / "clone", tmp_path / "out"
    assert (
        diffmend("pr", "--split", "--target", "diffusers", "--checkout", clone, "--out", out, "--only", problem).status
        == 0
    )
    *fixes, test_mail = map(str, sorted((out / problem).glob("*.patch")))
    required, fixes = (fixes[:-1], fixes[-1:]) if problem in BEHIND_A_CRASH else ([], fixes)
    git(clone, "am", *required, test_mail)
    test = git(clone, "show", "--format=", "--name-only")
    build_models(set(re.findall(r"[\w-]+/tiny-[\w-]+", (clone / test).read_text())), clone)
    environment = {
        **os.environ,
        **ENVIRONMENT,
        **empty_hub,
        "PYTHONPATH": str(clone / "src"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    environment.update(
        HF_HOME=str(tmp_path / "hub"), PATH=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    )

    def outcome():
        command = [sys.executable, "-m", "pytest", "-q", "--basetemp", tmp_path / "pytest", test]
        return subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True).stdout

    before = outcome()
    assert "1 failed" in before, before[-3000:]
    assert re.search(FAILURES[problem], before), before[-3000:]
    git(clone, "am", *fixes)
    after = outcome()
    assert "1 passed" in after, after[-3000:]
    shutil.rmtree(clone)
