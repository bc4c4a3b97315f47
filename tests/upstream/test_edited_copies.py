"""Edits that are put into upstream's scripts at run time. One that bears on a fix is a conflict, and no other is."""

import ast
import json
import random
import re
import shutil

import pytest

from diffmend.patchfile import SOUND_RESULTS
from tests.corpus.cases import target_of
from tests.corpus.editing import MINE, below, inserted, swap
from tests.engine.project import diffmend
from tests.upstream.diffusers_examples.releases import RELEASES
from tests.upstream.matrix import thorough

DATASET, TRAINER, EXTRACTOR = "dataset/dataset_cls.py", "train/train_pyramid_flow.py", "tools/extract_text_features.py"


def lora(name):
    return f"examples/dreambooth/train_dreambooth_lora_{name}.py"


class Copy:
    """One edited file of a pin, in a folder of its own."""

    def __init__(self, trees, path, text, folder):
        self.text, self.file = text, folder / path
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(text)
        self.ran = diffmend("--target", trees.target.name, "--checkout", folder, "--json")
        self.report = json.loads(self.ran.out)
        self.conflicts = {
            each["name"]: each["detail"] for each in self.report["patches"] if each["state"] == "conflict"
        }

    def named_line(self, patch):
        return self.text.split("\n")[int(re.search(r"\.py:(\d+)", self.conflicts[patch])[1]) - 1]


@pytest.fixture
def edited(trees_of, tmp_path):
    def make(path, *edits):
        trees = trees_of(target_of(path))
        text = (trees.stock / path).read_text()
        for edit in edits:
            text = edit(text)
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        return Copy(trees, path, text, tmp_path / "copy")

    return make


HARMFUL = {
    "captions cached by step": (lora("flux"), "latent-cache", below("latents_cache = []", "texts = []"), below("latents_cache.append", "texts.append(batch['prompts'])")),
    "captions read by step": (lora("flux"), "latent-cache", below('prompts = batch["prompts"]', "prompts = my_texts[step % len(my_texts)]")),
    "masks cached by image": (lora("flux2"), "class-images", below("class_latents_cache[idx] =", "class_masks[idx] = 1")),
    "the cache is read": (lora("sd3"), "latent-cache", below("vae_config_scaling_factor =", "latents_cache = mine()"), below("latents_cache.append", "first = latents_cache[0]")),
    "the cache is logged": (lora("sana"), "latent-cache", below("latents_cache.append", "print(latents_cache[0].shape)")),
    "more work behind the captions": (lora("hidream"), "caption-cache", below("pooled_prompt_cache.append", "count_rows(batch)")),
    "a listing that holds captions": (lora("qwen_image"), "image-files", below("self.instance_data_root = Path(", "files = list(Path(instance_data_root).iterdir())", "texts = [each for each in files if each.suffix == '.txt']"), swap("in list(Path(instance_data_root).iterdir())]", "in files]")),
    "a loader that drops rows": (lora("flux"), "latent-cache", swap("shuffle=True,", "shuffle=True, drop_last=True,")),
    "weights split by hand": (lora("sana"), "split-weights", below("weighting = compute_loss", "weighting = weighting.chunk(2)[0]")),
    "weights used on the whole batch": (lora("sana"), "split-weights", below("prior_loss = prior_loss.mean()", "extra = (weighting * noise).mean()")),
    "prompts put in order by hand": (lora("sdxl"), "prompt-order", below("prompt_embeds_input = prompt_embeds.repeat", "prompt_embeds_input = prompt_embeds_input[order]")),
    "a shadowed helper": (lora("flux_kontext"), "latent-cache", below("logging_dir = Path(", "gather_latents = lambda *rows: rows")),
    "a shadowed module": (lora("z_image"), "rank-shuffle", below("logging_dir = Path(", "from numpy import random")),
    "a shadowed builtin": (lora("flux"), "latent-cache", below("logging_dir = Path(", "map = {}")),
    "a key that is taken": (lora("flux"), "latent-cache", below('example["instance_images"] =', 'example["row_keys"] = 1')),
    "a flag of another kind": (lora("flux"), "encoder-prompts", swap('action="store_true",', 'nargs="?",')),
    "class images on one rank": (lora("sdxl"), "class-barrier", lambda text: re.sub(r"(?m)^    (if args.with_prior_preservation:\n        class_images_dir)", rf"    if accelerator.is_main_process:{MINE}\n      \1", text)),
    "sigmas that fall": ("HighSigma.py", "sampler", swap("linspace(1, 0,", "linspace(0, 1,")),
    "an axis added by hand": (DATASET, "feature-shapes", below("latent = torch.load(", "latent = latent.unsqueeze(0)")),
    "a retry of one's own": (DATASET, "bad-rows", swap("random.randint(0, self.__len__() - 1))", "index + 1)")),
    "an assert that was moved": (DATASET, "load-vae", swap("assert load_vae_latent,", "# "), below("Totally Remained {len(self.video_annos)}", "assert self.load_vae_latent")),
    "a search of one's own": (TRAINER, "find-checkpoint", swap('startswith("checkpoint")', 'startswith("ckpt")')),
    "a removed name": (lora("flux"), "latent-cache", below("optimizer.step()", "print(len(latents_cache))")),
    "a flag that is taken": (TRAINER, "bad-share", below("'--corrupt_ratio'", "parser.add_argument('--max_bad_share')")),
    "one more dtype": (EXTRACTOR, "dtype-choices", swap("elif model_dtype == 'fp16':", "elif model_dtype in ('fp16', 'half'):")),
    "one more key": (EXTRACTOR, "extract-null", below("outputs = sample[", "numbers = sample['number']")),
}  # fmt: skip


@pytest.mark.parametrize("case", HARMFUL)
def test_an_edit_that_bears_on_a_fix_is_named(edited, case):
    path, patch, *edits = HARMFUL[case]
    copy = edited(path, *edits)
    assert copy.ran.status == 1
    if case in ("a loader that drops rows", "a flag of another kind"):  # the statement's first line
        assert copy.named_line(patch).endswith(("DataLoader(", "add_argument("))
    else:
        assert copy.named_line(patch).endswith(MINE), copy.conflicts[patch]


@pytest.mark.parametrize(
    ("path", "word", "patch"),
    [(TRAINER, "max_frames", "all-positions"), (DATASET, "video_annos", "bad-rows"), (lora("sd3"), "with_prior_preservation", "class-barrier")],
)  # fmt: skip
def test_a_word_that_was_renamed_throughout_is_not_read(edited, path, word, patch):
    assert word in edited(path, lambda text: text.replace(word, "renamed")).conflicts[patch]


HARMLESS = {
    "the folder is read for captions": (lora("qwen_image"), below("logging_dir = Path(", "texts = read_captions(args.instance_data_dir)")),
    "a key of one's own": (lora("flux"), below('example["instance_images"] =', 'example["index"] = 7')),
    "pinned memory": (lora("flux"), swap("shuffle=True,", "shuffle=True, pin_memory=True,")),
    "another default": (lora("flux"), swap("default=512,", "default=256,")),
    "a loss of one's own": (lora("flux"), below("loss = loss.mean()", "loss = loss + mine(model_input, model_pred)")),
    "a trigger word": (lora("hidream"), below('prompts = batch["prompts"]', "seen = ['TOK ' + each for each in batch['prompts']]")),
    "housekeeping by step": (lora("flux"), below("optimizer.step()", "if step % 100 == 0: free_memory()")),
    "a value for the log": (lora("sana"), below("logs = {", "mean_weight = weighting.mean().item()", "logs['weight'] = mean_weight")),
    "a line that is vouched for": (lora("sana"), below("prior_loss = prior_loss.mean()", "keep(weighting)  # diffmend: ok")),
    "another argument for the model": (lora("sd3"), swap("timestep=timesteps,", "timestep=timesteps, skip_layers=[1],")),
    "one more key in the log": (EXTRACTOR, below("outputs = sample[", "print(sample['number'])")),
}  # fmt: skip


@pytest.mark.parametrize("case", HARMLESS)
def test_an_unrelated_edit_is_no_obstacle(edited, case):
    assert edited(*HARMLESS[case]).conflicts == {}


@pytest.mark.parametrize("guard", ["", "if accelerator.is_main_process:", "with accelerator.main_process_first():"])
def test_class_images_from_a_function_get_barriers_only_if_every_rank_calls_it(edited, guard):
    def moved(text):
        (body,) = re.findall(
            r"(?s)    if args.with_prior_preservation:\n(        class_images_dir.*?)\n    # Handle", text
        )
        call = "make(args, accelerator)\n"
        text = text.replace(body, f"        {guard}\n            {call}" if guard else f"        {call}")
        return text.replace("def main(", f"def make(args, accelerator):\n{body}\n\ndef main(")

    copy = edited(lora("sdxl"), moved)
    barriers = copy.file.read_text().count("wait_for_everyone") - copy.text.count("wait_for_everyone")
    assert (list(copy.conflicts), barriers) == ((["class-barrier"], 0) if guard else ([], 2))


def test_an_edited_function_is_reported_with_its_check(edited, tmp_path):
    copy = edited(*HARMLESS["a loss of one's own"])
    command = f"diffmend audit --target diffusers --script {copy.file} --checkout {tmp_path / 'copy'}"
    assert copy.report["edited"] == [{"file": lora("flux"), "functions": ["main"], "check": command}]
    assert command in diffmend("status", "--target", "diffusers", "--checkout", tmp_path / "copy").out
    (entry,) = edited(*HARMLESS["one more key in the log"]).report["edited"]
    assert entry["check"] == f"diffmend verify --target pyramid-flow --checkout {tmp_path / 'copy'}"
    assert edited(lora("flux"), below("import argparse", "import this")).report["edited"] == []


def functions_in(text):
    return {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}


def locals_of(function):
    """Those of its own plain assignments. A nested function's locals are other variables."""
    names = set()
    for node in simple_statements(function):
        for target in node.targets:
            names.update(part.id for part in getattr(target, "elts", [target]) if isinstance(part, ast.Name))
    return names


def simple_statements(function):
    """Those that stand in the function itself, on lines of their own."""
    inner = {part for node in ast.walk(function) if isinstance(node, ast.FunctionDef) and node is not function for part in ast.walk(node)}  # fmt: skip
    return [node for node in ast.walk(function) if isinstance(node, ast.Assign) and node not in inner]


def drawn(trees_of, rng):
    """A patched file, with its text before and after."""
    trees = trees_of(rng.choice(["diffusers", "diffusers", "pyramid-flow"]))
    write = rng.choice(trees.plan.writes)
    return write.name, write.old.decode(), write.new.decode()


@pytest.mark.parametrize("seed", [*range(10), *thorough(*range(10, 30))])
def test_a_name_that_a_fix_adds_or_removes_is_never_shared(trees_of, edited, seed):
    """The names come from the patched text, so the engine has no say in them."""
    rng = random.Random(seed)
    choices = []
    while not choices:
        path, stock, patched = drawn(trees_of, rng)
        after = functions_in(patched)
        for name, function in functions_in(stock).items():
            old, new = locals_of(function), locals_of(after[name])
            choices += [(function, f"{each} = 0") for each in sorted(new - old)]
            choices += [(function, rng.choice(["print({})", "mine = {}"]).format(each)) for each in sorted(old - new)]
    function, line = rng.choice(choices)
    node = rng.choice([node for node in simple_statements(function) if node.col_offset == 4] or function.body[-2:-1])
    copy = edited(path, lambda text: inserted(text, node, line))
    assert any(
        copy.named_line(patch).endswith(MINE) or "expected" in copy.conflicts[patch] for patch in copy.conflicts
    )


@pytest.mark.parametrize("seed", [*range(10), *thorough(*range(10, 30))])
def test_log_lines_and_flags_anywhere_change_nothing(trees_of, edited, seed):
    rng = random.Random(seed)
    path, stock, patched = drawn(trees_of, rng)
    kept, after = set(patched.split("\n")), functions_in(patched)
    rows, additions = stock.split("\n"), []
    for name, function in functions_in(stock).items():
        names = sorted(locals_of(function) & locals_of(after[name]))
        # Not into a block that a fix takes out.
        nodes = [
            node for node in simple_statements(function) if kept.issuperset(rows[node.lineno - 1 : node.end_lineno])
        ]
        for node in rng.sample(nodes, min(len(nodes), 6)) if names else ():
            line = rng.choice(["print({})", "logger.info(f'now {{{}}}')", "accelerator.log({{'mine': {}}})"])
            additions.append((node, line.format(rng.choice(names))))
        calls = [node for node in function.body if "add_argument" in rows[node.lineno - 1]]
        additions += [(rng.choice(calls), "parser.add_argument('--my_flag', type=int)")] if calls else []
    for node, line in sorted(additions, key=lambda pair: -pair[0].lineno):
        stock = inserted(stock, node, line)
    copy = edited(path, lambda _: stock)
    assert copy.conflicts == {}
    assert [row for row in copy.file.read_text().split("\n") if not row.endswith(MINE)] == patched.split("\n")


@pytest.mark.parametrize(("name", "label"), [("diffusers", "v0.40.0"), ("diffusers", "report"), ("pyramid-flow", None), ("sdxl-highsigma", None)])  # fmt: skip
def test_the_digests_are_up_to_date(trees_of, tmp_path, name, label):
    """With a comment, no file is upstream's own any more, so each statement is looked up. `tools/known.py` mends a failure."""
    trees = trees_of(name, label)
    for path in (path for path in trees.target.paths if (trees.stock / path).exists()):
        assert all(trees.target.known.row_of(patch, path) is not None for patch in trees.target.patches.values() if path in patch.files)  # fmt: skip
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(b"# mine\n" + (trees.stock / path).read_bytes())
    ran = diffmend("status", "--target", name, "--checkout", tmp_path, "--with", "*", "--json")
    assert (ran.status, ran.err, json.loads(ran.out)["edited"]) == (0, "", [])
    results = [write for write in trees.plan.writes if write.name.endswith(".py")]
    assert all(trees.target.known.has(SOUND_RESULTS, write.name, write.new.decode()) for write in results)


@pytest.mark.parametrize(
    ("value", "state"), [("True", "not-needed"), ("args.train_text_encoder", "not-needed"), ("False", "conflict")]
)
def test_only_a_search_for_unused_weights_that_is_on_counts_as_the_fix(trees_of, tmp_path, value, state):
    trees, path = trees_of("diffusers", RELEASES["v0.21.0"], ("skipped-layer",)), lora("sdxl")
    last = "project_config=accelerator_project_config,"
    text = swap(last, f"{last} kwargs_handlers=[ddp],")((trees.stock / path).read_text())
    text = below("= ProjectConfiguration(", f"ddp = DistributedDataParallelKwargs(find_unused_parameters={value})")(
        text
    )
    text = swap("import Accelerator", "import Accelerator, DistributedDataParallelKwargs")(text)
    states = {each["name"]: each["state"] for each in Copy(trees, path, text, tmp_path).report["patches"]}
    assert states["skipped-layer"] == state
