"""SDXL's textual inversion keeps no more in float32 than it trains, and needs no autocast for that."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples import inversion_forked
from tests.upstream.matrix import thorough

pytestmark = pytest.mark.target("diffusers", one_pin=True)
SCRIPT = "examples/textual_inversion/textual_inversion_sdxl.py"


@pytest.mark.parametrize(("ranks", "has_autocast"), [(1, False), *thorough((1, True), (2, True))])
def test_only_the_table_is_in_float32_and_all_ranks_train_it_alike(trees, auditor, tmp_path, ranks, has_autocast):
    """With validation in between, which the first rank alone runs."""
    subject = auditor.subject(trees.patched / SCRIPT)
    job = scenarios_of(SCRIPT)["valid"]._replace(ranks=ranks, images=2 * ranks, accumulation=1)
    with auditor.prepared(subject, job) as (_, flags, _):
        arguments = (str(subject.script), [*flags, "--mixed_precision=bf16"], tmp_path.parent, has_autocast)
        seen = auditor.server.run(
            inversion_forked.second_encoder, *arguments, folder=tmp_path, ranks=ranks if ranks > 1 else 0
        )
    in_float32, tokens = seen[0]
    assert in_float32 == ["text_model.embeddings.token_embedding.weight"]
    assert len(set(tokens)) == 4
    assert seen == [seen[0]] * ranks


@pytest.mark.thorough
@pytest.mark.parametrize("release", ["v0.27.0", "v0.30.0"], indirect=True)
def test_a_frozen_second_encoder_is_left_alone(release):
    trees = release("table-dtype")
    assert {each.patch.name: each.state for each in trees.plan.outcomes} == {
        "table-dtype": "not-needed",
        "inversion-vae": "pending",
    }
    assert "text_encoder_2.to(accelerator.device" in (trees.patched / SCRIPT).read_text()
