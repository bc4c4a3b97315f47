import runpy


class TestProdigySwitches:
    script = "examples/dreambooth/train_dreambooth_lora_sana.py"

    # Without the fix, it fails with `assert True is False`.
    def test_false_is_false(self):
        parse_args = runpy.run_path(self.script)["parse_args"]
        needed = "--pretrained_model_name_or_path model --instance_data_dir images --instance_prompt TOK"
        args = parse_args(f"{needed} --prodigy_decouple False --prodigy_safeguard_warmup True".split())

        assert args.prodigy_decouple is False
        assert args.prodigy_safeguard_warmup is True
