"""Runs the real Qwen-Image DreamBooth script on the tiny model."""

import tempfile
from pathlib import Path

from safetensors.torch import load_file

from diffmend_plugins.tracer.findings import findings
from tests.upstream.diffusers_examples import qwen_jobs

SCRIPT = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"
LORA = "pytorch_lora_weights.safetensors"


class Qwen:
    def __init__(self, server, folder):
        self.server = server
        self.folder = folder
        self.model = folder / "model"
        self.call(qwen_jobs.save_pipeline, self.model)

    def call(self, function, *arguments, ranks=0):
        return self.server.run(function, *arguments, folder=self.folder, ranks=ranks)

    def flags(self, data, output, *more, seed=42):
        own = ["--pretrained_model_name_or_path", self.model, "--output_dir", output, "--lr_warmup_steps", 0]
        return [*own, *(["--seed", seed] if seed else []), *data.flags(), *more]

    def job(self, function, tree, data, *more, ranks=1, seed=42, script=SCRIPT):
        """Each rank's result, and the LoRA."""
        with tempfile.TemporaryDirectory(dir=self.folder) as output:
            flags = self.flags(data, output, *more, seed=seed)
            results = self.call(function, str(tree / script), flags, self.model, data, ranks=ranks if ranks > 1 else 0)
            return results, load_file(Path(output, LORA))

    def weights(self, tree, data, *more, **options):
        return self.job(qwen_jobs.train, tree, data, *more, **options)[1]

    def trace(self, tree, data, *more, batch=1, epochs=2, **options):
        """For each rank, the rows of each step."""
        more = ["--train_batch_size", batch, "--num_train_epochs", epochs, *more]
        return self.job(qwen_jobs.trace, tree, data, *more, **options)[0]

    def assert_sound(self, tree, data, *more, **options):
        ranks = self.trace(tree, data, *more, **options)
        faults = findings(data, ranks).faults
        assert not faults, "; ".join(faults)
        return ranks
