"""Follows tensors through the script's own code, in the first steps.

A `TorchFunctionMode` sees each operation, and gives its result a `Trace`. The mode is taken off torch's stack within a
model's call, the backward pass, the loader and the optimizer's step. There it would cost time, and torch would choose
other kernels for it. A model passes the traces of its inputs on to its outputs, row by row.
"""

from __future__ import annotations

import threading
import weakref
from contextlib import contextmanager
from typing import Any, Callable, Iterator, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack, _pop_mode, _push_mode

from diffmend_plugins.watch.batches import Cell, rows_of, tensors_in
from diffmend_plugins.watch.marks import Draw, Latent, Prediction, marks_after
from diffmend_plugins.watch.rows import UNKNOWN, Rows, rows_after, united

_MOST_EARLY_OPERATIONS = 50_000  # before the first backward pass, as while a large data set is cached
_MOST_EARLY_BATCHES = 500
is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


class Trace(NamedTuple):
    rows: Rows = UNKNOWN
    marks: frozenset[Any] = frozenset()

    def marked(self, kind: type) -> list[Any]:
        return [mark for mark in self.marks if isinstance(mark, kind)]


_NO_TRACE = Trace()


class Tracer(TorchFunctionMode):
    def __init__(self, tell: Callable[..., None], fail: Callable[[Exception], None]) -> None:
        super().__init__()
        self.tell = tell
        self.fail = fail
        self.is_held = False  # by the optimizer's step
        self._traces: dict[int, tuple[Any, Trace]] = {}
        self._is_started = self._is_stopped = self._is_training = False
        self._pauses = self._operations = self._batches = 0
        self._is_handling = False  # torch has then taken the mode off its stack, and puts it back itself
        self._thread = threading.get_ident()

    @property
    def is_on(self) -> bool:
        return self._is_wanted and not self._pauses and threading.get_ident() == self._thread

    @property
    def _is_wanted(self) -> bool:
        has_had_enough = self._operations > _MOST_EARLY_OPERATIONS or self._batches > _MOST_EARLY_BATCHES
        return (
            self._is_started and not (self._is_stopped or self.is_held) and (self._is_training or not has_had_enough)
        )

    def start(self, is_training: bool = False) -> None:
        self._is_started = True
        self._is_training = self._is_training or is_training

    def stop(self) -> None:
        self._is_stopped = True
        self._traces.clear()
        self.settle()

    def settle(self) -> None:
        """Put the mode on torch's stack or take it off. It lies below the user's own modes, which come and go on top."""
        if self._is_handling or threading.get_ident() != self._thread:
            return
        stack = _get_current_function_mode_stack()
        if (self in stack) == self.is_on:
            return
        wanted = [mode for mode in stack if mode is not self]
        if self.is_on:
            # From 2.5 on, `with torch.device(...)` keeps its mode at the very bottom.
            is_taken = wanted and type(wanted[0]).__name__ == "DeviceContext" and torch.__version__ >= "2.5"
            wanted.insert(1 if is_taken else 0, self)
        for _ in stack:
            _pop_mode()
        for mode in wanted:
            _push_mode(mode)

    @contextmanager
    def paused(self) -> Iterator[None]:
        if threading.get_ident() != self._thread:
            yield
            return
        self._pauses += 1
        self.settle()
        try:
            yield
        finally:
            self._pauses -= 1
            self.settle()

    def of(self, tensor: Any) -> Trace:
        entry = self._traces.get(id(tensor))
        return entry[1] if entry else _NO_TRACE

    def _give(self, tensor: Tensor, trace: Trace) -> None:
        key = id(tensor)
        if trace.rows or trace.marks:
            self._traces[key] = weakref.ref(tensor, lambda _: self._traces.pop(key, None)), trace
        else:
            self._traces.pop(key, None)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if is_compiling():
            return func(*args, **kwargs)
        self._is_handling = True
        try:
            result = func(*args, **kwargs)
            name = getattr(func, "__name__", "")
            if name != "__get__" and self.is_on:
                self._guarded(
                    self._follow, name.strip("_"), args, kwargs, args[0] if name == "__setitem__" else result
                )
            return result
        finally:
            self._is_handling = False

    def _guarded(self, function: Callable[..., None], *arguments: Any) -> None:
        try:
            function(*arguments)
        except Exception as error:
            self.fail(error)

    def _follow(self, name: str, args: Any, kwargs: Any, result: Any) -> None:
        results = [
            each for each in (result if type(result) in (tuple, list) else [result]) if isinstance(each, Tensor)
        ]
        if not results:
            return
        self._operations += 1
        first = args[0] if args and type(args[0]) in (tuple, list) else ()
        operands = [each for each in (*first, *args, *kwargs.values()) if isinstance(each, Tensor)]
        traces = [self.of(each) for each in operands]
        marks = marks_after(name, args, [trace.marks for trace in traces], results[0])
        rows: list[Rows] = []
        is_new = name.endswith("_like") or name.startswith("new_") or name in ("setitem", "copy", "zero", "fill")
        if any(trace.rows for trace in traces) and not is_new:
            rows = rows_after(name, args, kwargs, results, lambda tensor: self.of(tensor).rows)
        if len(operands) > 1:
            self.tell("operation", name, operands, traces)
        for index, each in enumerate(results):
            self._give(each, Trace(rows[index] if index < len(rows) else UNKNOWN, marks))

    def loaded(self, batch: Any) -> None:
        self.start()
        if not self._is_wanted:
            return
        self._batches += 1
        rows, tensors = rows_of(batch)
        for field, tensor in tensors:
            self._give(tensor, Trace(tuple(frozenset([Cell(row, field)]) for row in rows)))
        self.tell("batch", rows)

    def tokenized(self, text: Any, result: Any) -> None:
        texts = [text] if isinstance(text, str) else text
        if (
            self._is_stopped
            or not isinstance(texts, (list, tuple))
            or not all(isinstance(each, str) for each in texts)
        ):
            return
        for tensor in tensors_in(result) if self._is_wanted or not self._is_started else ():
            if tensor.dim() == 2 and len(tensor) == len(texts):
                self._give(tensor, Trace(tuple(frozenset([each]) for each in texts)))
                self.start()

    def through(self, kind: str, real: Any, model: Any, args: Any, kwargs: Any) -> Any:
        """Make a model's `call`, `encode` or `decode`."""
        was_on = self.is_on
        with self.paused():
            result = real(model, *args, **kwargs)
            if was_on:
                self._guarded(self._pass_on, kind, model, [*args, *kwargs.values()], result)
        return result

    def _pass_on(self, kind: str, model: Any, arguments: list[Any], result: Any) -> None:
        inputs = tensors_in(arguments)
        outputs, traces = tensors_in(result), [self.of(each) for each in inputs]
        marks = frozenset(mark for trace in traces for mark in trace.marked(Draw))
        if kind == "encode":
            is_trained = any(each.requires_grad for each in outputs) and any(
                w.requires_grad for w in model.parameters()
            )
            marks = frozenset([] if is_trained and model.training else [Latent.of(model)])
        elif any(each.requires_grad for each in outputs):
            self.tell("training_call", model, inputs, traces)
            self.tell("training_rows", [batch for each in arguments for batch in self._batches_in(each)])
            marks |= {Prediction()}
        for output in outputs:
            if not isinstance(output, torch.nn.Parameter):
                self._give(output, Trace(united(inputs, output, lambda each: self.of(each).rows, True), marks))

    def _batches_in(self, argument: Any) -> list[tuple[int, Trace]]:
        """Return the number of rows and the trace of each. A list may be one batch, with a tensor for each row."""
        tensors = [each for each in tensors_in(argument) if each.dim()]
        traces = [self.of(each) for each in tensors]
        if not isinstance(argument, (list, tuple)) or any(len(trace.rows) > 1 for trace in traces):
            return list(zip(map(len, tensors), traces))
        rows = tuple(frozenset().union(*trace.rows) for trace in traces)
        marks = frozenset().union(*(trace.marks for trace in traces))
        return [(len(rows), Trace(rows[:1] if len(set(rows)) == 1 else rows, marks))]
