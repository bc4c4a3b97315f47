import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestWrappedModels(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sd3.py"
    two_processes = ("torchrun", "--standalone", "--nproc_per_node", "2")

    def test_trained_text_encoders_in_two_processes(self, tmp_path, monkeypatch):
        monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --max_train_steps 2 --train_text_encoder
            """.split()
        run_command([*self.two_processes, self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
