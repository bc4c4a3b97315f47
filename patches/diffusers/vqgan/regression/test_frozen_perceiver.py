import textwrap

from regression_setup import VQGANTest


class TestFrozenPerceiver(VQGANTest):
    # Without the fix, it fails with `AssertionError: its weights take gradients`.
    def test_the_network_is_frozen(self, tmp_path):
        check = """
        def look(network, _):
            if "Feature" in type(network).__name__:
                assert not any(weight.requires_grad for weight in network.parameters()), "its weights take gradients"
        torch.nn.modules.module.register_module_forward_pre_hook(look)
        """
        self.train(tmp_path, "--max_train_steps 1", textwrap.dedent(check))

        assert (tmp_path / "out/vqmodel").is_dir()
