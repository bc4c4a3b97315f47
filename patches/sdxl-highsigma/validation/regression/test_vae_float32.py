from unittest import mock

import torch
from regression_setup import validator_of


# Without the fix, it fails with `AssertionError: the image is decoded in torch.bfloat16`.
def test_validation_decodes_in_float32():
    model = mock.Mock(side_effect=lambda noisy, *args, **kwargs: mock.Mock(sample=torch.zeros_like(noisy)))
    model.to.return_value = model

    image = validator_of(model).generate_sample("a landscape")

    assert image.dtype == torch.float32, f"the image is decoded in {image.dtype}"
    assert image.abs().max() <= 1
