"""A pretend GPU. Its tensors lie in the CPU's memory, but their storages are tagged, and what CUDA refuses is refused.

It is called `cpu:1`, so that libraries keep to their code for the CPU, and `cuda` leads there too. It changes accelerate
for good, so use it in a forked process only, or as `python -m diffmend_plugins.harness.device SCRIPT ARGS`.
"""

from __future__ import annotations

import sys
from typing import Any, Callable, Iterable, Sequence

import torch
from accelerate import PartialState
from accelerate.utils import send_to_device
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode
from torch.utils.data import get_worker_info

from diffmend_plugins.harness.cpu import do_without_cuda, multiply_in_float32
from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.scripts import run_script
from diffmend_plugins.harness.spying import after, around

DEVICE = torch.device("cpu", 1)
_MIXED = "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"
_CROSSING = {"copy_", "view_as", "expand_as", "reshape_as", "new_tensor", "__set__"}  # their first operand decides
_tagged: dict[int, StorageWeakRef] = {}  # the reference keeps another storage from getting the same address


def _storage(tensor: Tensor) -> Any:
    while torch._C._functorch.is_batchedtensor(tensor):  # under `vmap`, with which transformers 4 builds its masks
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def autocast_device() -> str:
    """The `device_type` under which autocast acts on the GPU's tensors."""
    return "cuda" if is_gpu_real() else "cpu"


def is_on_device(tensor: Tensor) -> bool:
    return tensor.is_cuda or (tensor.layout == torch.strided and _storage(tensor)._cdata in _tagged)


def _tag(tensor: Tensor) -> None:
    if tensor.layout == torch.strided and not tensor.is_meta:
        storage = _storage(tensor)
        if storage._cdata not in _tagged:
            _tagged[storage._cdata] = StorageWeakRef(storage)


def _tensors(values: Iterable[Any]) -> list[Tensor]:
    """Return the tensors among these values, and those in the lists and tuples among them."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += [each for each in value if isinstance(each, Tensor)]
    return found


def _is_device(value: Any) -> bool:
    return isinstance(value, (str, torch.device)) and str(value).startswith(("cuda", str(DEVICE)))


def _real(value: Any) -> Any:
    return "cpu" if _is_device(value) else value


def _moved(tensor: Tensor, is_to_device: bool, source: Tensor) -> Tensor:
    is_shared = _storage(tensor)._cdata == _storage(source)._cdata
    if is_shared and is_on_device(tensor) != is_to_device:
        tensor = tensor.clone()
    if is_to_device:
        _tag(tensor)
    return tensor


def _to(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    where = kwargs.get("device") or next(iter(args), None)
    if isinstance(where, Tensor):
        is_to_device = is_on_device(where)
    else:
        is_to_device = _is_device(where) if isinstance(where, (str, torch.device)) else is_on_device(tensor)
    result = tensor.to(*map(_real, args), **{key: _real(value) for key, value in kwargs.items()})
    return result if result.is_meta else _moved(result, is_to_device, tensor)


def _grad(tensor: Tensor) -> Tensor | None:
    """Autograd makes it out of this mode's sight."""
    if tensor.grad is not None and is_on_device(tensor):
        _tag(tensor.grad)
    return tensor.grad


def _numpy(name: str) -> Callable[..., Any]:
    def convert(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        if is_on_device(tensor) and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        return getattr(tensor, name)(*args, **kwargs)

    return convert


_SPECIAL: dict[Any, Callable[..., Any]] = {
    Tensor.to: _to,
    Tensor.cuda: lambda tensor, *_, **__: _to(tensor, DEVICE),
    Tensor.cpu: lambda tensor, **options: _to(tensor, "cpu", **options),
    Tensor.type_as: _to,
    torch._C._nn._parse_to: torch._C._nn._parse_to,  # which reads the device for `Module.to`
    Tensor.device.__get__: lambda tensor: DEVICE if is_on_device(tensor) else tensor.device,
    Tensor.grad.__get__: _grad,  # type: ignore[union-attr]
    Tensor.numpy: _numpy("numpy"),
    Tensor.__array__: _numpy("__array__"),
}


class PretendDevice(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _SPECIAL:
            return _SPECIAL[func](*args, **kwargs)
        where = kwargs.get("device")
        result = func(*args, **{**kwargs, "device": "cpu"} if _is_device(where) else kwargs)
        name = getattr(func, "__name__", "")
        outputs = _tensors([result])
        if not outputs and name not in ("__setitem__", "equal", "allclose"):
            return result
        inputs = _tensors([*args, *kwargs.values()])
        if where is not None and isinstance(result, Tensor) and not result.is_meta:
            if name in ("as_tensor", "asarray"):  # which may return what they were given
                return _moved(result, _is_device(where), result)
            if _is_device(where):
                _tag(result)
            return result
        # A tensor without dimensions may lie on either side, as with CUDA.
        sides = [is_on_device(each) for each in inputs]
        if name in _CROSSING or name.startswith(("__getitem__", "__setitem__", "index_put")):
            indices = _tensors(args[1:2]) if name not in _CROSSING and not sides[0] else []
            if any(is_on_device(each) and each.ndim for each in indices):
                raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
            sides = sides[:1]
        elif any(sides) and any(each.ndim and not each.is_meta for each, side in zip(inputs, sides) if not side):
            raise RuntimeError(f"{_MIXED} (in {name})")
        if any(sides) and get_worker_info():
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
        if any(sides):
            for output in outputs:
                _tag(output)
        return result


def _forward_on_device(real: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    return real(model, *send_to_device(args, DEVICE), **send_to_device(kwargs, DEVICE))


def _tag_item(item: Tensor, tensor: Tensor, _: object) -> None:
    if is_on_device(tensor):
        _tag(item)


def use_pretend_device() -> None:
    """For the rest of this thread, and accelerate's device from now on."""
    after(PartialState, "set_device", lambda _, state: setattr(state, "device", DEVICE))
    # On a GPU this wrapper moves its inputs.
    around(DistributedDataParallel, "forward", _forward_on_device)
    PretendDevice().__enter__()  # type: ignore[no-untyped-call]
    first = torch.tensor([0])
    if not is_on_device(torch.ones(1, 1, device=DEVICE)[first, first]):  # torch 2.1 hides this from a mode
        after(Tensor, "__getitem__", _tag_item)


if __name__ == "__main__":
    use_pretend_device()
    do_without_cuda()
    multiply_in_float32()
    run_script(sys.argv[1], sys.argv[2:])
