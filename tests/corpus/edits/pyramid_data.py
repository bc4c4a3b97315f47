"""Pyramid-Flow's data: the data set, the text features, the extractors, and decoding."""

import re
from textwrap import dedent

import torch

from tests.corpus.cases import edit
from tests.corpus.editing import above, below, instead, swap, within
from tests.corpus.edits.pyramid_training import ENCODER, LOOP, PIPELINE, UTILS
from tests.corpus.pyramid_runs import Run
from tests.upstream.pyramid_flow.workspace import ENTRY, EXTRACTOR, LATENT_EXTRACTOR

DATASET = "dataset/dataset_cls.py"
# The stock trainer gets through a run on text features only if it drops no caption.
NO_DROPOUT = (PIPELINE, instead("self.cfg_rate = 0.1", "self.cfg_rate = 0"))
_OWN_SCRIPT = """
    import sys, torch
    sys.path.insert(0, ".")
    from pyramid_dit import PyramidDiTForVideoGeneration as Model
    options = dict(model_name="pyramid_flux", model_variant="diffusion_transformer_384p", load_text_encoder=False)
    model = Model(sys.argv[1] + "/model", "fp32", **options)
    model.vae.to("cuda")
    latents = torch.randn(1, 16, 2, 4, 4).to("cuda")
    torch.set_grad_enabled(False)
"""


def own_script(result):
    """A script of the owner's, which saves that tensor."""
    saving = f"torch.save(torch.as_tensor({result}).cpu(), sys.argv[1] + '/new/result.pt')\n"
    return "sample.py", lambda _: dedent(_OWN_SCRIPT) + "import numpy\n" + saving


def with_listed_flags(text):
    names = sorted(set(re.findall(r"""['"]--(?!no_)(\w+)['"]""", text)))
    return below("opts = get_args()", f"opts = argparse.Namespace(**{{n: vars(opts)[n] for n in {names}}})")(text)


def save_two_captions(workspace):
    for row in workspace.rows():
        features = torch.load(row["text_fea"])
        torch.save({key: torch.cat([each, each]) for key, each in features.items()}, row["text_fea"])


def save_latents_in_dicts(workspace):
    for row in workspace.rows():
        torch.save({"latent": torch.load(row["latent"]), "fps": 24}, row["latent"])


EDITS = [
    edit(
        "short-clips-are-refused",
        "bad-rows",
        "Clips of one frame are filtered out by an assert, and replaced as any row that fails.",
        DATASET,
        below("cur_temp = latent.shape", "assert cur_temp > 1"),
        run=Run(ENCODER, prepare=lambda workspace: workspace.mix_lengths()),
    ),
    edit(
        "rows-repeated-after-loading",
        "bad-rows",
        "The trainer repeats the annotations after the data set is built.",
        DATASET,
        (
            ENTRY,
            below(
                "video_text_dataset = Length", "video_text_dataset.video_annos = video_text_dataset.video_annos * 2"
            ),
        ),
        run=Run(ENCODER),
    ),
    edit(
        "flags-from-a-saved-run",
        "bad-share",
        "main() gets a namespace that is built from a list of the flags, as a saved configuration gives one.",
        ENTRY,
        with_listed_flags,
        run=Run(ENCODER),
    ),
    edit(
        "own-reader-of-annotations",
        "blank-lines",
        "`jsonlines` is swapped for a small reader of the owner's, which also takes comments.",
        DATASET,
        instead(
            "import jsonlines",
            """
            import contextlib, json, types
            def read_rows(path, mode):
                return contextlib.nullcontext([json.loads(line) for line in open(path) if line.startswith("{")])
            jsonlines = types.SimpleNamespace(open=read_rows)
            """,
        ),
        run=Run(ENCODER),
        has_fault=False,
    ),
    edit(
        "images-are-made-grey",
        "image-formats",
        "Each image loses its colours after it is read.",
        DATASET,
        below("img = Image.open(", "img = img.convert('L').convert('RGB')"),
        run=Run(
            f"{ENCODER} --task t2i --load_vae", prepare=lambda workspace: workspace.annotate(workspace.image_rows(12))
        ),
    ),
    edit(
        "latents-come-with-their-rate",
        "detach-features",
        "A latent's file is a dict, with the frame rate beside the tensor.",
        DATASET,
        below("latent = torch.load(", "latent = latent['latent']"),
        run=Run(ENCODER, prepare=save_latents_in_dicts),
    ),
    edit(
        "several-captions-in-a-file",
        "feature-shapes",
        "A feature file holds two captions, of which the row takes the first.",
        DATASET,
        NO_DROPOUT,
        *(
            swap(f"text_fea['{key}'],", f"text_fea['{key}'][:1],")
            for key in ("prompt_embed", "prompt_attention_mask", "pooled_prompt_embed")
        ),
        run=Run(prepare=save_two_captions),
    ),
    edit(
        "vae-only-for-previews",
        "latents-past-vae",
        "The VAE is loaded to decode previews, and the trainer tells the model that its input is encoded.",
        PIPELINE,
        (ENTRY, below("runner = build_model_runner(", "runner.load_vae = False")),
        (ENTRY, swap("load_vae_latent=not args.load_vae", "load_vae_latent=True")),
        run=Run(f"{ENCODER} --load_vae"),
        has_fault=False,
    ),
    edit(
        "latents-whatever-the-flag",
        "load-vae",
        "The data set reads latents whatever it is told.",
        DATASET,
        above("self.video_annos = []", "load_vae_latent = True"),
        (PIPELINE, instead("self.load_vae = load_vae", "self.load_vae = False")),
        run=Run(f"{ENCODER} --load_vae"),
        has_fault=False,
    ),
    edit(
        "batch-has-attributes",
        "assemble-text",
        "The batch is wrapped in a dict whose entries are attributes too.",
        LOOP,
        NO_DROPOUT,
        above("def get_decay", "class Batch(dict):", "    __getattr__ = dict.__getitem__"),
        swap("next(data_loader)", "Batch(next(data_loader))"),
        swap("samples['identifier']", "samples.identifier"),
        run=Run(),
    ),
    edit(
        "no-caption-is-dropped",
        "load-null",
        "No caption is dropped, so no null embedding was ever made.",
        ENTRY,
        NO_DROPOUT,
        run=Run(prepare=lambda workspace: workspace.null.unlink()),
        has_fault=False,
    ),
    edit(
        "dropout-is-off-for-this-run",
        "check-null",
        "The training loop turns caption dropout off, so no null embedding was ever made.",
        ENTRY,
        (LOOP, below("runner.dit.train()", "runner.cfg_rate = 0")),
        run=Run(prepare=lambda workspace: workspace.null.unlink()),
    ),
    edit(
        "dropped-rows-become-zeros",
        "null-rows",
        "A dropped caption's features become zeros, in the caller, and nothing is left for the null embedding.",
        PIPELINE,
        instead("self.cfg_rate = 0.1", "self.cfg_rate = 0.5"),
        above(
            "= self.get_text_embeddings(",
            "text['prompt_embeds'][rand_idx.to(device)] = 0",
            "rand_idx = torch.zeros_like(rand_idx)",
        ),
        run=Run(prepare=lambda workspace: workspace.null.unlink()),
        has_fault=False,
    ),
    edit(
        "dropout-by-a-die",
        "zero-rate",
        "One caption in four is dropped, by a whole number that is held against a rate of 1.",
        PIPELINE,
        instead("self.cfg_rate = 0.1", "self.cfg_rate = 1"),
        swap("torch.rand((batch_size,)) <=", "torch.randint(1, 5, (batch_size,)) <="),
        run=Run(ENCODER),
        has_fault=False,
    ),
    edit(
        "extractor-shows-its-progress",
        "extract-null",
        "Each batch also carries its number of rows, which is printed.",
        EXTRACTOR,
        swap("'output': output_path_list}", "'output': output_path_list, 'count': len(batch)}"),
        below("outputs = sample[", "print(sample['count'], 'rows')"),
        run=Run(script=EXTRACTOR),
    ),
    edit(
        "half-is-a-dtype-too",
        "dtype-choices",
        "`half` is taken for bf16 as soon as the flags are read.",
        EXTRACTOR,
        below("args = get_args()", "args.model_dtype = {'half': 'bf16'}.get(args.model_dtype, args.model_dtype)"),
        run=Run("--model_dtype half", script=EXTRACTOR),
    ),
    edit(
        "extractor-reads-a-slice",
        "extract-blank-lines",
        "The extractor takes the first three rows alone, for a trial.",
        EXTRACTOR,
        above("for item in tqdm(", "reader = list(reader)[:3]"),
        run=Run(script=EXTRACTOR),
    ),
    edit(
        "latents-without-a-path-are-dropped",
        "latent-rows",
        "Rows whose latent exists already get no path, and the failed save passes over them.",
        LATENT_EXTRACTOR,
        above("task_queue.append(", "output_path = None if output_path.endswith('1.pt') else output_path"),
        run=Run(script=LATENT_EXTRACTOR),
    ),
    edit(
        "features-under-a-root",
        "text-rows",
        "Each feature file goes into a folder of the model's name.",
        EXTRACTOR,
        below("text_fea_path = anno[", "text_fea_path = text_fea_path.replace('features', 'features/flux')"),
        run=Run(script=EXTRACTOR),
    ),
    edit(
        "latents-beside-their-videos",
        "unwritten-rows",
        "A latent's name gets the resolution added, so that several can lie side by side.",
        LATENT_EXTRACTOR,
        below("output_latent_path = video", "output_latent_path = output_latent_path[:-3] + f'_{self.height}p.pt'"),
        run=Run(script=LATENT_EXTRACTOR),
    ),
    edit(
        "one-process-group-of-one",
        "no-barriers",
        "Without a launcher, the extractor starts a process group of one.",
        EXTRACTOR,
        above(
            "init_distributed_mode(args)",
            "args.rank, args.world_size = 0, 1",
            "torch.distributed.init_process_group('gloo', store=torch.distributed.HashStore(), rank=0, world_size=1)",
        ),
        run=Run(script=EXTRACTOR, ranks=0),
        has_fault=False,
    ),
    edit(
        "shard-from-a-variable",
        "one-rank",
        "Without a launcher, each job extracts the shard that a variable of its own names.",
        UTILS,
        above("print('Not using", "args.rank, args.world_size = int(os.environ['SHARD']), 4"),
        (EXTRACTOR, instead("torch.distributed.barrier()")),
        (EXTRACTOR, instead("torch.distributed.barrier()")),
        run=Run(script=EXTRACTOR, ranks=0, environment=[("SHARD", "3")]),
        has_fault=False,
    ),
    edit(
        "decode-takes-a-fourth-argument",
        "decode-float32",
        "decode_latent passes further options on to nothing, so that callers of a later version work.",
        PIPELINE,
        within("def decode_latent", "inference_multigpu=False)", "inference_multigpu=False, *later)"),
        own_script("numpy.stack(model.decode_latent(latents, True, False, 8))"),
        run=Run(script="sample.py"),
    ),
    edit(
        "unscaled-latents-are-kept",
        "decode-latent",
        "A new method returns the latents with their frames, as they are in the VAE's scale after decoding.",
        PIPELINE,
        above(
            "def decode_latent",
            """
            def frames_and_latents(self, latents):
                return self.decode_latent(latents), latents
            """,
        ),
        own_script("model.frames_and_latents(latents)[1]"),
        run=Run(script="sample.py"),
    ),
    edit(
        "covariance-gets-a-margin",
        "block-noise",
        "gamma is taken a little smaller, so that the covariance can always be factored.",
        PIPELINE,
        below("gamma = self.scheduler.config", "gamma = gamma - 1e-4"),
        own_script("model.sample_block_noise(1, 2, 1, 4, 4)"),
        run=Run(script="sample.py"),
        has_fault=False,
    ),
    edit(
        "every-second-frame",
        "frame-rate",
        "Of the frames that a row gives, every second one is taken.",
        LATENT_EXTRACTOR,
        below("frame_indexs = video_item[", "frame_indexs = frame_indexs[::2]"),
        run=Run(script=LATENT_EXTRACTOR),
        has_fault=False,
    ),
]
