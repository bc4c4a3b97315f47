from regression_setup import TWO_PROCESSES, VQGANTest, calls_of


class TestSharedLoader(VQGANTest):
    # Without the fix, it fails with `AssertionError: both processes train on one image`.
    def test_two_processes(self, tmp_path):
        encode = "diffusers.VQModel.encode"
        [[first, second]] = calls_of([encode], self, tmp_path, "--seed 0 --max_train_steps 1", launcher=TWO_PROCESSES)

        assert not first["input"].equal(second["input"]), "both processes train on one image"
