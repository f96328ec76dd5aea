"""An accelerator for machines without one: CPU tensors that say they are on it, and are as strict as its own.

They refuse to mix with other tensors and to become arrays. That finds a missing ``.to(device)`` or ``.cpu()``,
and says nothing of kernels, memory or speed.
"""

from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CPU = torch.device("cpu")
T = torch.Tensor
INDEXING = (T.__getitem__, T.__setitem__)
MAY_MIX = (T.copy_, torch._has_compatible_shallow_copy_type)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __deepcopy__(self, memo):
        return self.detach().clone()


class Simulation(TorchFunctionMode):
    """Sees every call of torch in this thread. ``operations`` counts those that ran on the device."""

    def __init__(self, kind):
        super().__init__()
        self.device, self.operations = torch.device(kind, 0), 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, T)]
        there = any(isinstance(tensor, OnDevice) for tensor in tensors)
        if function == T.device.__get__:
            return self.device if there else CPU
        if function == T.pin_memory:
            return args[0].clone()
        if function in (T.to, T.cpu, T.cuda):
            return self._moved(function, args[0], args[1:], kwargs)
        if there:
            self._refuse_what_a_device_would(function, args, tensors)
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
            there, kwargs["device"] = torch.device(kwargs["device"]).type != "cpu", CPU
        self.operations += there
        result = function(*args, **kwargs)
        return tree_map(lambda value: self._marked(value, tensors), result) if there else result

    def _moved(self, function, tensor, args, kwargs):
        device, dtype = {T.cpu: CPU, T.cuda: self.device}.get(function), kwargs.get("dtype")
        for value in (*args, kwargs.get("device")):
            if isinstance(value, T):
                device, dtype = self.device if isinstance(value, OnDevice) else CPU, value.dtype
            elif isinstance(value, torch.dtype):
                dtype = value
            elif isinstance(value, str | torch.device):
                device = torch.device(value)
        was = isinstance(tensor, OnDevice)
        there = was if device is None else device.type != "cpu"
        if self.device.type == "mps" and was != there and kwargs.get("non_blocking"):
            raise RuntimeError("MPS may make a non-blocking copy after its source is gone")
        layout = kwargs.get("memory_format", torch.preserve_format)
        moved = tensor.to(dtype or tensor.dtype, copy=kwargs.get("copy", False) or was != there, memory_format=layout)
        return self._marked(moved, [tensor]) if there else moved

    def _refuse_what_a_device_would(self, function, args, tensors):
        if function in (T.numpy, T.__array__):
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        if function in INDEXING and isinstance(args[0], OnDevice):
            tensors = [value for value in args[2:] if isinstance(value, T)]  # the indices may come from the host
        if function not in MAY_MIX and any(tensor.ndim and not isinstance(tensor, OnDevice) for tensor in tensors):
            raise RuntimeError(f"{function.__name__} expected all tensors to be on one device")
        pools = function == torch.nn.functional.adaptive_avg_pool2d and self.device.type == "mps"
        if pools and any(side % args[1] for side in args[0].shape[2:]):
            raise RuntimeError("Adaptive pool MPS: input sizes must be divisible by output sizes")

    def _marked(self, value, arguments):
        """What an operation made. An argument that it gave back stays where it was."""
        if type(value) is T and not any(value is argument for argument in arguments):
            if self.device.type == "mps" and value.dtype == torch.float64:
                raise TypeError("MPS has no float64")
            value.__class__ = OnDevice
        return value


@contextmanager
def simulated(kind="cuda"):
    answers = {
        "is_available": kind == "cuda",
        "device_count": int(kind == "cuda"),
        "current_device": 0,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (2**32, 2**33),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "get_per_process_memory_fraction": 1.0,
    }
    with pytest.MonkeyPatch.context() as patch, Simulation(kind) as simulation:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        # Otherwise Module.to() puts the moved values into the old parameters, which keep their class.
        patch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
        yield simulation
