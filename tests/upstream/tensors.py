import torch


def differing(left, right):
    """The names of the tensors that are not bit for bit the same."""
    assert left.keys() == right.keys()
    return [name for name in left if left[name].dtype != right[name].dtype or not torch.equal(left[name], right[name])]
