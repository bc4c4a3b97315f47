from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


class TestRepeatOnce(ScriptTest):
    model = "hf-internal-testing/tiny-hidream-i1-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_hidream.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_the_second_step_gets_its_prompts(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --train_batch_size 2 --max_train_steps 2
            --pretrained_text_encoder_4_name_or_path hf-internal-testing/tiny-random-LlamaForCausalLM
            --pretrained_tokenizer_4_name_or_path hf-internal-testing/tiny-random-LlamaForCausalLM
            """
        self.train(tmp_path, flags)

        assert (tmp_path / LORA_WEIGHTS).is_file()
