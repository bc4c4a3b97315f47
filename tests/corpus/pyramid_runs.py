"""Runs one of Pyramid-Flow's scripts for a comparison, on the tiny model and the data of its proofs."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch

from diffmend_plugins.audit.differences import Fault, Fed, Outcome, Stop
from diffmend_plugins.harness.forkserver import Failure, ForkServer
from diffmend_plugins.harness.spying import after
from diffmend_plugins.tracer.recorder import Recorder, digest
from diffmend_plugins.tracer.summary import Summary
from tests.upstream.pyramid_flow import forked, vae_forked, watching
from tests.upstream.pyramid_flow.conftest import PRELOAD
from tests.upstream.pyramid_flow.vae_workspace import USUAL, VAE_ENTRY, VaeWorkspace, save_models
from tests.upstream.pyramid_flow.workspace import ENTRY, EXTRACTOR, LATENT_EXTRACTOR, Workspace

_TRAINING = "--num_workers 0 --batch_size 4 --max_frames 2 --video_sync_group 1 --use_temporal_pyramid --clip_grad 1"
_TRAINING += " --warmup_steps 1 --epochs 2 --iters_per_epoch 2 --save_ckpt_freq 1 --seed 42 --lr 1e-3"
_COMMON = "--model_path {folder}/model --anno_file {folder}/clips.jsonl"
_FLAGS = {
    ENTRY: f"{_COMMON} --model_name {{model}} {_TRAINING} --output_dir {{folder}}/output",
    EXTRACTOR: f"{_COMMON} --model_name {{model}} --batch_size 1",
    LATENT_EXTRACTOR: f"{_COMMON} --model_path {{folder}}/model/causal_video_vae --batch_size 1 --width 32 --height 32",
    VAE_ENTRY: f"--video_anno {{folder}}/clips.jsonl --output_dir {{folder}}/output {USUAL}",
}


class Run(NamedTuple):
    flags: str = ""  # after the usual ones; {folder} holds the model and the data
    script: str = ENTRY  # any but the two trainers is to save its tensors under {folder}/new
    ranks: int = 1  # 0 without a launcher
    model: str = "pyramid_flux"
    prepare: object = None  # a function that changes the `Workspace` or the `VaeWorkspace`
    resumes: bool = False  # after its first epoch
    environment: tuple = ()  # pairs of a variable and its value


def _train(script, flags, environment):
    """Returns the summary, each row, and pairs of a row and a digest of the text that it met."""
    os.environ.update(environment)
    recorder, texts = Recorder(), []
    after(
        forked.pipeline_class(), "get_text_embeddings", lambda text, _, __, picked, *___: texts.append((text, picked))
    )
    seen = watching.train(script, flags, side=16 if "--use_sequence_parallel" in flags else 8)  # which two can share
    rows, captions = [], set()
    for clips, (text, picked) in zip(seen.clips, texts):
        for number, clip in enumerate(clips):
            rows.append(_name(clip))
            captions.add(("a dropped row" if picked[number] else rows[-1], digest(text[0][number])[:8]))
    return recorder.summary(), rows, captions


def _train_vae(script, flags):
    recorder = Recorder()
    seen = vae_forked.train(script, flags)
    return recorder.summary(), [f"row {row}" for rows in seen.rows for row in rows]


def _extract(script, flags, environment):
    os.environ.update(environment)
    forked.script(script, flags)


class Runner:
    def __init__(self, stock, scratch):
        self.stock, self.scratch = stock, scratch
        scratch.mkdir(parents=True)
        self.server = ForkServer([*PRELOAD, __name__], optional=["diffusers.hooks"], on_device=True)
        self._workspaces = {}

    def close(self):
        self.server.close()

    def lay_out(self, case, folder):
        """A fork, with upstream's code and without its pictures."""
        files = {}
        for file in self.stock.rglob("*.py"):
            path = file.relative_to(self.stock).as_posix()
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            files[path] = shutil.copyfile(file, folder / path)
        return files

    def command(self, tree, case):
        spec = case.run
        launcher = ["torchrun", "--nproc_per_node", spec.ranks] if spec.ranks else ["python"]
        return [*launcher, spec.script, *_flags(spec, self._workspace(spec.model).folder)]

    def _workspace(self, model):
        if model not in self._workspaces:
            workspace = Workspace(self.server, self.stock, self.scratch / model, model)
            workspace.folder.mkdir(parents=True)
            workspace.fill()
            workspace.make_model(heads=2)  # which two ranks can share out
            workspace.extract()
            torch.save(workspace.encode(""), workspace.null)
            self._workspaces[model] = workspace
        return self._workspaces[model]

    def outcome(self, tree, case):
        spec = case.run
        run = {ENTRY: self._trained, VAE_ENTRY: self._trained_vae}.get(spec.script, self._extracted)
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            workspace = self._own_workspace(spec, Path(folder, "work"), tree)
            try:
                if spec.prepare:
                    spec.prepare(workspace)
                return run(workspace, spec)
            except Failure as failure:
                return Stop(f"{failure.kind}: {failure.message.strip()[:200]}", is_crash=True)

    def _own_workspace(self, spec, folder, tree):
        if spec.script == VAE_ENTRY:
            if not (self.scratch / "vae").exists():
                save_models(self.server, self.stock, self.scratch / "vae")
            return VaeWorkspace(self.server, tree, self.scratch / "vae", folder)
        workspace = self._workspace(spec.model).copy_to(folder, tree)
        if spec.script != ENTRY:
            (workspace.folder / "new" / "latents").mkdir(parents=True)
            workspace.annotate(workspace.video_rows(4))
        return workspace

    def _trained_vae(self, workspace, spec):
        ranks = workspace.start([*workspace.paths, *_flags(spec, workspace.folder)], spec.ranks, _train_vae)
        saved = {}
        for file in workspace.output.rglob("checkpoint.pth"):
            weights = torch.load(file, weights_only=False)["model"]
            saved[str(file.relative_to(workspace.output))] = digest(*weights.values())
        rows = [row for _, own in ranks for row in own]
        return Outcome([summary for summary, _ in ranks], saved, lambda: Fed(rows, []))

    def _start(self, job, workspace, spec):
        arguments = (spec.script, _flags(spec, workspace.folder), dict(spec.environment))
        return self.server.run(job, *arguments, folder=workspace.tree, ranks=spec.ranks, limit=180)

    def _trained(self, workspace, spec):
        ranks, faults = self._start(_train, workspace, spec), {}
        if spec.resumes:
            shutil.rmtree(max(workspace.output.glob("checkpoint-*")))
            unbroken, ranks = ranks, self._start(_train, workspace, spec)
            if any(rows != whole[len(whole) // 2 :] for (_, rows, _), (_, whole, _) in zip(ranks, unbroken)):
                faults["place"] = Fault("its rows are not those of a run that never stopped", ("rows", "weights"))
        saved = {}
        for file in workspace.output.glob("checkpoint-*/pytorch_model*.bin"):
            saved[str(file.relative_to(workspace.output))] = digest(*torch.load(file).values())
        rows = [row for _, own, _ in ranks for row in own]
        own = _own_captions(self._workspace(spec.model))
        captions = [f"{row} meets {text}" for _, _, met in ranks for row, text in met if own.get(row) != text]
        return Outcome([summary for summary, _, _ in ranks], saved, lambda: Fed(rows, captions), faults)

    def _extracted(self, workspace, spec):
        self._start(_extract, workspace, spec)
        saved = {}
        for file in sorted((workspace.folder / "new").rglob("*.pt")):
            held = torch.load(file)
            tensors = held.values() if isinstance(held, dict) else [held]
            saved[str(file.relative_to(workspace.folder))] = digest(*tensors)
        if not saved:
            return Stop("it saved nothing", is_crash=False)
        # An extractor's rows are the files that it writes for them.
        rows = [name for name in saved if not name.endswith(workspace.null.name)]
        return Outcome([Summary(digests=rows)], saved, lambda: Fed(rows, []))


def _name(first_value):
    return f"the clip that starts with {first_value:.4f}"


def _own_captions(workspace):
    own = {}
    for row in workspace.rows():
        first = torch.load(row["latent"]).flatten()[0].item()
        own[_name(first)] = digest(torch.load(row["text_fea"])["prompt_embed"])[:8]
    return own


def _flags(spec, folder):
    words = shlex.split(f"{_FLAGS.get(spec.script, '{folder}')} {spec.flags}")
    return [word.format(folder=folder, model=spec.model) for word in words]
