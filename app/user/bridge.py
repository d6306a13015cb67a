"""Runs inside opbench's worker, and calls PyTorch or a user's function on the worker's buffers."""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
import inspect
import json
import math
import os
import sys
import textwrap
import timeit
import traceback
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, cast

Spec = dict[str, Any]
Tensor = Any  # PyTorch is imported only when a kernel needs it
Function = Callable[..., Any]
Addresses = tuple["int | None", ...]


@functools.cache
def load_torch() -> ModuleType:
    # One kernel is compiled at a time, so a pool of compilers would only cost its start-up.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages, as our own buffers have
    try:
        torch = importlib.import_module("torch")
    except ModuleNotFoundError as error:
        raise BadKernel(f"{sys.executable} has no PyTorch; choose another with --python") from error
    torch.set_grad_enabled(False)
    return torch


class BadKernel(Exception):
    """A fault that its message explains without a traceback."""


@functools.cache
def load_module(path: str) -> ModuleType:
    sys.path.insert(0, os.path.dirname(path))
    name = f"opbench_kernel_{load_module.cache_info().currsize}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise BadKernel(f"cannot import {path}")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    # Cached bytecode is matched by whole seconds, so it can be that of the file before an edit.
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec", dont_inherit=True), module.__dict__)
    return module


def users_function(request: Spec) -> Function:
    module = load_module(request["path"])
    names = [request["function"]] if request["function"] else ["ModelNew", request["op"]]
    found: Function | None = next((getattr(module, n) for n in names if hasattr(module, n)), None)
    if found is None:
        raise BadKernel(
            f"{request['name']} defines no {' or '.join(names)}; name one as FILE.py:NAME"
        )
    if not inspect.isclass(found):
        return found
    model = found(*getattr(module, "get_init_inputs", list)())
    return cast(Function, model.to(request["device"]) if hasattr(model, "to") else model)


class Constant:
    """Makes a value once, as a model would before its calls."""

    value: Tensor = None

    def __call__(self, make: Function) -> Tensor:
        if self.value is None:
            self.value = make()
        return self.value


class Fastest:
    """Calls one of several ways to a result: the one that was fastest on the first call."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.chosen: int | None = None

    def __call__(self, ways: Sequence[Function]) -> Tensor:
        if self.chosen is None:
            self.chosen = min(range(len(ways)), key=lambda i: self.seconds(ways[i]))
        return ways[self.chosen]()

    def seconds(self, way: Function) -> float:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                way()
        except (RuntimeError, AttributeError, ImportError):  # it refuses, or PyTorch is too old
            return math.inf
        if self.device == "cpu":
            return min(timeit.repeat(way, number=1, repeat=3))
        cuda = load_torch().cuda
        graph = cuda.CUDAGraph()
        graph.capture_begin()
        for _ in range(3):
            way()
        graph.capture_end()
        start, end = (cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 3000


def torch_function(request: Spec) -> Function:
    torch = load_torch()
    inputs = ", ".join(spec["name"] for spec in request["tensors"] if not spec["is_output"])
    outputs = [spec for spec in request["tensors"] if spec["is_output"]]
    unset = " = ".join(spec["name"] for spec in outputs)
    returned = ", ".join(spec["name"] if spec["is_present"] else "None" for spec in outputs)
    lines = [f"{unset} = None", request["source"], f"return {returned}"]
    body = textwrap.indent("\n".join(lines), " ")
    names = {"torch": torch, **request["attributes"]}
    if request["name"] == "torch":
        names.update(fastest=Fastest(request["device"]), constant=Constant())
    else:
        names.update(fastest=lambda ways: ways[0](), constant=lambda make: make())
    exec(f"def operator({inputs}):\n{body}", names)
    function: Function = names["operator"]
    if request["name"] == "torch":
        return function
    torch.compiler.reset()  # or PyTorch would stop specialising, and then compiling, in a sweep
    return cast(Function, torch.compile(function, dynamic=False, fullgraph=True))


def wrap(address: int | None, spec: Spec, device: str) -> Tensor:
    """A tensor on memory that the worker owns."""
    torch = load_torch()
    if address is None:
        return None
    dtype = getattr(torch, spec["dtype"])
    size = math.prod(spec["shape"]) * torch.empty(0, dtype=dtype).element_size()
    if size == 0:
        return torch.empty(spec["shape"], dtype=dtype, device=device)
    if device == "cpu":
        raw = torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=torch.uint8)
    else:
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
        raw = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=device)
    return raw.view(dtype).view(spec["shape"]).detach()


def literal(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text


class BufferSet(NamedTuple):
    call: Function
    outputs: list[Tensor]


class Kernel:
    def __init__(self, request: Spec) -> None:
        torch = load_torch()
        if request["device"] != "cpu":
            if not torch.cuda.is_available():
                raise BadKernel(f"the PyTorch of {sys.executable} cannot use CUDA")
            torch.cuda.set_device(request["device"])
        self.request = request
        self.function = (users_function if request["path"] else torch_function)(request)
        self.stream: int | None = None
        self.count = len(request["tensors"])
        self.buffer_sets: dict[Addresses, BufferSet] = {}
        self.returned: dict[Addresses, Any] = {}

        self.parameters = inspect.signature(
            getattr(self.function, "forward", self.function)
        ).parameters
        offered = {**request["attributes"], "dim": request["attributes"].get("axis")}
        self.keywords = {k: v for k, v in offered.items() if k in self.parameters and v is not None}
        if request["path"]:
            self.keywords.update({name: literal(text) for name, text in request["defines"].items()})
        outputs = [spec["name"] for spec in request["tensors"] if spec["is_output"]]
        self.in_place = [spec["overwrites"] for spec in request["tensors"] if spec["is_output"]]
        self.output_names = [
            n if n in self.parameters or i > 0 else "out" for i, n in enumerate(outputs)
        ]
        self.computed = {name for name in outputs if name in self.parameters}

    def bind(self, addresses: Addresses) -> BufferSet:
        inputs: list[Tensor] = []
        outputs: list[Tensor] = []
        for index, spec in enumerate(self.request["tensors"]):
            tensor = wrap(addresses[index], spec, self.request["device"])
            (outputs if spec["is_output"] else inputs).append(tensor)
        given = {n: outputs[i] for i, n in enumerate(self.output_names) if n in self.parameters}
        call = functools.partial(self.function, *inputs, **self.keywords, **given)
        return BufferSet(call, outputs)

    def launch(self, addresses: Sequence[int | None], stream: int | None) -> None:
        """On the CPU all of this is timed, so it does little."""
        key = tuple(addresses[: self.count])
        if stream != self.stream:
            cuda = load_torch().cuda
            cuda.set_stream(cuda.ExternalStream(stream))
            self.stream = stream
        if key not in self.buffer_sets:
            self.buffer_sets[key] = self.bind(key)
        # Holding each set's result makes the function's own outputs rotate as ours do.
        self.returned.pop(key, None)
        self.returned[key] = self.buffer_sets[key].call()

    def finish(self) -> None:
        """Copies what the function returned into the worker's outputs, outside the timed part."""
        torch = load_torch()
        returned, self.returned = self.returned, {}
        spent = []
        for key, value in returned.items():
            results = value if isinstance(value, (tuple, list)) else [value]
            for index, result in enumerate(results[: len(self.output_names)]):
                output = self.buffer_sets[key].outputs[index]
                optional = index > 0 or self.output_names[index] in self.parameters
                if output is None or self.in_place[index] or (result is None and optional):
                    continue
                check_result(result, output)
                self.computed.add(self.output_names[index])
                if result.data_ptr() != output.data_ptr():
                    output.copy_(result)
                if result.data_ptr() not in key and result.is_contiguous() and result.numel() > 0:
                    spent.append(result)
        # PyTorch recycles this memory, and a right answer left in it could pass for a later one.
        for result in spent:
            flat, poison = result.detach().view(-1), self.request["poison"]
            if result.element_size() == 1:
                flat.view(torch.uint8).fill_(poison & 0xFF)
            else:
                flat.view(torch.int16).fill_(poison)


def check_result(result: Tensor, output: Tensor) -> None:
    # A subclass could put off its work until it is copied, outside the timed part.
    if type(result) is not type(output):
        raise BadKernel(f"it returned {type(result).__name__}, not a plain tensor")
    got, wanted = (f"{t.dtype} {list(t.shape)} on {t.device}" for t in (result, output))
    if got != wanted:
        raise BadKernel(f"it returned {got}, not {wanted}")


kernels: dict[int, Kernel] = {}
keep_alive: dict[str, Any] = {}


def make(text: bytes) -> None:
    request = json.loads(text)
    kernels[request["id"]] = Kernel(request)


def drop(number: int) -> None:
    del kernels[number]


def exported(action: Callable[..., str | None], *argument_types: type) -> ctypes._CFunctionType:
    """A C function that gives the action's text, or its exception's."""

    def call(*arguments: object) -> int | None:
        try:
            text = action(*arguments)
        except BadKernel as error:
            text = str(error)
        except BaseException as error:
            traceback.print_exception(type(error), error, error.__traceback__)
            text = f"{type(error).__name__}: {str(error).strip()[:300]}"
        if text is None:
            return None
        keep_alive["text"] = ctypes.create_string_buffer(text.encode(errors="replace"))
        return ctypes.addressof(keep_alive["text"])

    return ctypes.CFUNCTYPE(ctypes.c_void_p, *argument_types)(call)


def connect(address: int) -> None:
    """Fills in the worker's Bridge."""
    number, pointer = ctypes.c_int64, ctypes.c_void_p
    keep_alive["functions"] = functions = [
        exported(make, ctypes.c_char_p),
        exported(
            lambda n, tensors, stream: kernels[n].launch(tensors, stream),
            number,
            ctypes.POINTER(pointer),
            pointer,
        ),
        exported(lambda n: kernels[n].finish(), number),
        exported(drop, number),
        exported(lambda: str(load_torch().__version__)),
        exported(lambda n: ",".join(kernels[n].computed), number),
    ]
    sys.stdout = sys.stderr  # which is unbuffered, and where the worker's output goes anyway
    slots = (pointer * len(functions)).from_address(address)
    for index, function in enumerate(functions):
        slots[index] = ctypes.cast(function, pointer)
