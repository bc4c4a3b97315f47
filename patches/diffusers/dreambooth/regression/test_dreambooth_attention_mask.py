from regression_setup import INSTANCE_DATA, ScriptTest, calls_of


class TestAttentionMask(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `'list' object has no attribute 'to'`.
    def test_the_text_encoder_gets_the_masks(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_batch_size 2 --max_train_steps 1 --text_encoder_use_attention_mask"
        ((encoding,),) = calls_of(["transformers.CLIPTextModel.forward"], self, tmp_path, flags)

        assert encoding["attention_mask"].shape == encoding["input"].shape
        assert not encoding["attention_mask"].all()
