"""Wraps the calls of torch and of a few libraries, and tells the watcher of them.

Each wrapper calls the real function with the same arguments and returns its result. While `torch.compile` traces it, it
does nothing else.
"""

from __future__ import annotations

import functools
import os
import sys
from contextlib import suppress
from typing import Any, Callable

import torch
from torch.nn import Module
from torch.nn.modules.loss import _Loss
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.data.dataloader import _BaseDataLoaderIter

from diffmend_plugins.watch.start import SAVING, TOKENIZING, when_imported
from diffmend_plugins.watch.tracing import is_compiling
from diffmend_plugins.watch.watcher import Watcher


def install(folder: str, last_step: int) -> _Hooks:
    hooks = _Hooks(folder, last_step)
    hooks.wrap_training()
    hooks.wrap_modules()
    hooks.wrap_libraries()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=hooks.start_anew)
    return hooks


def _holders_of(save_file: object) -> list[tuple[Any, str]]:
    """In a process of `audit`, libraries have imported the function before the watcher starts, under one of two names."""
    found = []
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        found += [(module, name) for name in ("save_file", "safe_save_file") if names.get(name) is save_file]
    return found


class _Hooks:
    def __init__(self, folder: str, last_step: int) -> None:
        self.new_watcher = functools.partial(Watcher, folder, last_step)
        self.watcher = self.new_watcher()
        self._running: set[str] = set()  # of the wrappers whose inner calls do not count
        self._steps_running = 0
        self._call = Module.__call__

    def start_anew(self) -> None:
        """A forked process is a loader's worker or a rank of its own."""
        self.watcher.tracer.stop()
        models, self.watcher = self.watcher.models, self.new_watcher()
        self.watcher.models = models

    def safely(self, function: Callable[..., object], *arguments: Any) -> None:
        watcher = self.watcher
        try:
            with watcher.tracer.paused():
                function(*arguments)
        except Exception as error:
            watcher.fail(error, is_of_tracing=False)

    def tell(self, event: str, *details: Any) -> None:
        self.safely(self.watcher.tell, event, *details)

    def wrap(self, owners: list[Any], name: str, wrapper: Callable[..., Any], outermost: bool = False) -> None:
        """`wrapper` gets the real function first. With `outermost`, a call from within that function goes straight to it."""
        real = getattr(owners[0], name)

        @functools.wraps(real)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            if is_compiling() or name in self._running:
                return real(*args, **kwargs)
            if outermost:
                self._running.add(name)
            try:
                return wrapper(real, *args, **kwargs)
            finally:
                self._running.discard(name)

        for owner in owners:
            setattr(owner, name, wrapped)

    def after(self, owners: list[Any], name: str, note: Callable[..., object], outermost: bool = False) -> None:
        """`note` gets the result and the arguments."""

        def wrapper(real: Any, *args: Any, **kwargs: Any) -> Any:
            result = real(*args, **kwargs)
            self.safely(lambda: note(result, *args, **kwargs))
            return result

        self.wrap(owners, name, wrapper, outermost)

    def wrap_training(self) -> None:
        self.after([torch.optim.Optimizer], "__init__", lambda _, own, *a, **k: self.watcher.optimizer_made(own))
        register_optimizer_step_pre_hook(self._step_begins)
        register_optimizer_step_post_hook(self._step_ends)
        self.wrap([torch.autograd], "backward", self._backward, outermost=True)
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            self.wrap([torch.nn.utils.clip_grad, torch.nn.utils], name, self._clip)
        scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)
        self.after([scaler], "scale", lambda _, own, *a, **k: self.watcher.tell("scale", own))
        self.after([scaler], "unscale_", lambda *a, **k: self.watcher.tell("unscale"))
        self.after([torch.random, torch], "manual_seed", lambda _, seed: self.watcher.tell("seed", int(seed)))
        self.after([torch.random, torch], "set_rng_state", lambda *a, **k: self.watcher.tell("restore"))
        self.after([torch.serialization, torch], "save", lambda _, obj, *a, **k: self.watcher.tell("save", obj))
        self.wrap([_BaseDataLoaderIter], "__next__", self._next_batch)

    def wrap_modules(self) -> None:
        self.wrap([Module], "__init__", self._module_made)
        self.wrap([Module], "train", self._train, outermost=True)
        self.wrap([Module], "_apply", self._apply, outermost=True)

        def call(module: Module, *args: Any, **kwargs: Any) -> Any:
            if is_compiling() or not self.watcher.tracer.is_on or isinstance(module, _Loss):
                return self._call(module, *args, **kwargs)
            self.watcher.models.modules[id(module)] = module  # a copy was made without `__init__`
            return self.watcher.tracer.through("call", self._call, module, args, kwargs)

        self._wrapped_call = functools.wraps(self._call)(call)
        Module.__call__ = self._wrapped_call  # type: ignore[method-assign]

    def wrap_libraries(self) -> None:
        def saved(_: object, tensors: Any, *args: Any, **kwargs: Any) -> None:
            self.watcher.tell("save", tensors)

        def tokenized(result: Any, tokenizer: Any, text: Any = None, *args: Any, **kwargs: Any) -> None:
            self.watcher.tracer.tokenized(text, result)

        def wrap_saving(module: Any) -> None:
            for owner, name in _holders_of(module.save_file):
                self.after([owner], name, saved)

        def quietly(wrap: Callable[[Any], None]) -> Callable[[Any], None]:
            return lambda module: self.safely(wrap, module)

        when_imported(SAVING, quietly(wrap_saving))
        when_imported(
            TOKENIZING,
            quietly(lambda module: self.after([module.PreTrainedTokenizerBase], "__call__", tokenized)),
        )

    def _step_begins(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if is_compiling():
            return
        self._steps_running += 1
        if self._steps_running == 1 and self.watcher.is_close:
            self.tell("step_begins", optimizer)
            has_closure = args[1:2] not in ((), (None,)) or kwargs.get("closure")
            self.watcher.tracer.is_held = not has_closure
            self.watcher.tracer.settle()

    def _step_ends(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        """An optimizer may wrap another, or call the `step` of its base class."""
        if is_compiling():
            return
        self._steps_running = max(self._steps_running - 1, 0)
        if self._steps_running:
            return
        self.watcher.tracer.is_held = False
        self.safely(self.watcher.stepped, optimizer)
        if not self.watcher.is_close and Module.__call__ is self._wrapped_call:
            Module.__call__ = self._call  # type: ignore[method-assign]

    def _backward(self, real: Any, tensors: Any, *args: Any, **kwargs: Any) -> Any:
        self.safely(self.watcher.backward_begins)
        self.tell("loss", tensors)
        with self.watcher.tracer.paused():
            return real(tensors, *args, **kwargs)

    def _clip(self, real: Any, parameters: Any, *args: Any, **kwargs: Any) -> Any:
        if not self.watcher.is_close:
            return real(parameters, *args, **kwargs)
        weights = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
        self.tell("clip", weights, args[0] if args else kwargs.get("max_norm"))
        with self.watcher.tracer.paused():
            return real(weights or parameters, *args, **kwargs)  # torch warns of a generator that is used up

    def _next_batch(self, real: Any, loader: Any) -> Any:
        if not self.watcher.is_close:
            return real(loader)
        with self.watcher.tracer.paused():
            batch = real(loader)
        self.safely(self.watcher.tracer.loaded, batch)
        return batch

    def _module_made(self, real: Any, module: Module, *args: Any, **kwargs: Any) -> None:
        real(module, *args, **kwargs)
        if self.watcher.is_close:
            self.watcher.models.modules[id(module)] = module
        with suppress(Exception):
            self._wrap_if_a_vae(type(module))

    def _wrap_if_a_vae(self, kind: Any) -> None:
        if not all(callable(getattr(kind, name, None)) for name in ("encode", "decode")):
            return
        for name in ("encode", "decode"):
            owner = next(base for base in kind.__mro__ if name in vars(base))
            if type(vars(owner)[name]) is type(install) and not hasattr(vars(owner)[name], "is_watched"):
                self.wrap([owner], name, functools.partial(self._code, name), outermost=True)
                vars(owner)[name].is_watched = True

    def _code(self, name: str, real: Any, vae: Module, *args: Any, **kwargs: Any) -> Any:
        if name == "encode":
            self.safely(self.watcher.tracer.start)
        result = self.watcher.tracer.through(name, real, vae, args, kwargs)
        self.tell(name, vae, [*args, *kwargs.values()], result)
        return result

    def _train(self, real: Any, module: Module, mode: bool = True) -> Any:
        if not mode and self.watcher.backwards:
            self.tell("eval", module)
        return real(module, mode)

    def _apply(self, real: Any, module: Module, *args: Any, **kwargs: Any) -> Any:
        with self.watcher.tracer.paused():
            result = real(module, *args, **kwargs)
        if self.watcher.steps:
            self.tell("cast")
        return result
