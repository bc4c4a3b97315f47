from regression_setup import CogVideoXTest, calls_of, write_clips


class TestIdToken(CogVideoXTest):
    # Without the fix, it fails with `AssertionError: the token is no word of its own`.
    def test_a_space_follows_the_token(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data")
        (calls,) = calls_of(["transformers.PreTrainedTokenizerBase.__call__"], self, tmp_path, "--id_token TOK")

        assert calls[0]["input"] == ["TOK a toy"], "the token is no word of its own"
