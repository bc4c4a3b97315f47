import torch
from trainer_misc import all_to_all


# Without the fix, it fails with `returned an incorrect number of gradients`.
def test_the_gradient_passes_through():
    tensor = torch.ones(2, 2, 2, requires_grad=True)

    all_to_all(3 * tensor, None, world_size=1).sum().backward()

    assert (tensor.grad == 3).all()
