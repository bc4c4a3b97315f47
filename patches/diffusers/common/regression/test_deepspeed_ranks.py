from regression_setup import ScriptTest, captioned, grey_images, train_with_deepspeed


class TestDeepspeedRanks(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    # Without the fix, it fails with `Connection`.
    def test_two_processes_save_their_parts(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 1 --checkpointing_steps 1
            """
        train_with_deepspeed(self, tmp_path, flags, processes=2)

        assert len(list((tmp_path / "out/checkpoint-1").rglob("*optim_states.pt"))) == 2
