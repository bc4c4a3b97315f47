import inspect
import sys

from diffusers import Flux2KleinPipeline


sys.path.append("examples/dreambooth")
from train_dreambooth_lora_flux2_klein import parse_args  # noqa: E402


# Without the fix, it fails with `AssertionError: the pipeline reads other layers`.
def test_the_default_layers_are_the_pipelines():
    args = parse_args("--pretrained_model_name_or_path model --instance_data_dir images --instance_prompt TOK".split())
    layers = inspect.signature(Flux2KleinPipeline.__call__).parameters["text_encoder_out_layers"].default

    assert tuple(args.text_encoder_out_layers) == layers, "the pipeline reads other layers"
