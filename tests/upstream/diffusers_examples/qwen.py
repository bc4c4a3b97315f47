"""Runs the real Qwen-Image DreamBooth script on the tiny model."""

import tempfile
from pathlib import Path

from safetensors.torch import load_file

from diffmend_plugins.audit.checks import ObservedSteps, coverage, pairing
from diffmend_plugins.audit.tasks.dreambooth import data_flags
from tests.upstream.diffusers_examples import qwen_forked

SCRIPT = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"
LORA = "pytorch_lora_weights.safetensors"


class Qwen:
    def __init__(self, server, folder):
        self.server = server
        self.folder = folder
        self.model = folder / "model"
        self.call(qwen_forked.save_pipeline, self.model)

    def call(self, function, *arguments, ranks=0):
        return self.server.run(function, *arguments, folder=self.folder, ranks=ranks)

    def flags(self, data, output, *more, seed=42):
        own = ["--pretrained_model_name_or_path", self.model, "--output_dir", output, "--lr_warmup_steps", 0]
        return [*own, *(["--seed", seed] if seed else []), *data_flags(data), *more]

    def job(self, function, tree, data, *more, ranks=1, seed=42, script=SCRIPT):
        """Each rank's result, and the LoRA."""
        with tempfile.TemporaryDirectory(dir=self.folder) as output:
            flags = self.flags(data, output, *more, seed=seed)
            results = self.call(function, str(tree / script), flags, self.model, data, ranks=ranks if ranks > 1 else 0)
            return results, load_file(Path(output, LORA))

    def weights(self, tree, data, *more, **options):
        return self.job(qwen_forked.train, tree, data, *more, **options)[1]

    def trace(self, tree, data, *more, batch=1, epochs=2, **options):
        more = ["--train_batch_size", batch, "--num_train_epochs", epochs, *more]
        return ObservedSteps(data, self.job(qwen_forked.trace, tree, data, *more, **options)[0])

    def assert_sound(self, tree, data, *more, **options):
        """Returns for each rank the image and caption of each row of each step."""
        seen = self.trace(tree, data, *more, **options)
        verdicts = [check.judge(seen) for check in (pairing, coverage)]
        faults = [text for each in verdicts for text in (each.fault, each.gap) if text]
        assert not faults, "; ".join(faults)
        assert seen.rows
        return [[[row[:2] for row in step] for step in rank.steps] for rank in seen.ranks]
