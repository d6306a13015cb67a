"""Writes a spec of seeded random cases to standard output."""

import argparse
import json
import math
import random

ELEMENT_BYTES = {"f32": 4, "f16": 2, "bf16": 2}

ROW_NORMS = [
    "layer_norm",
    "rms_norm",
    "add_layer_norm",
    "add_rms_norm",
    "add_rms_norm_cast",
    "deep_norm",
    "inplace_add_layer_norm",
    "inplace_add_rms_norm",
    "rms_norm_quant",
    "add_rms_norm_quant",
    "add_rms_norm_dynamic_quant",
    "add_layer_norm_quant",
    "quantize_add_layer_norm",
]
ROW_GRADIENTS = [f"{op}_norm_backward" for op in ("layer", "rms", "add_layer", "deep")]
CHANNEL_OPERATORS = [
    "batch_norm",
    "batch_norm_backward",
    "group_norm",
    "group_norm_backward",
    "quantized_batch_norm",
    "softmax_backward",
    "log_softmax_backward",
]
TRAINING = [*ROW_GRADIENTS, *CHANNEL_OPERATORS, "batch_norm_gather_stats"]
Case = dict[str, object]


def random_shape(rng: random.Random, elements: float) -> list[int]:
    """Splits log(elements) at random. Half the shapes use multiples of 8; the rest are raw."""
    rank = rng.choices([1, 2, 3, 4], weights=[1, 3, 3, 3])[0]
    step = rng.choice([1, 8])
    shape = []
    for remaining in range(rank, 0, -1):
        share = rng.betavariate(1, remaining - 1) if remaining > 1 else 1
        size = max(1, round(elements**share))
        shape.append(size - size % step if size > step else size)
        elements /= shape[-1]
    rng.shuffle(shape)
    return shape


def random_cases(seed: int, count: int, smallest: float, largest: float) -> list[Case]:
    """Input sizes are log-uniform between the two byte counts."""
    rng = random.Random(seed)
    cases: list[Case] = []
    for _ in range(count):
        dtype = rng.choice(list(ELEMENT_BYTES))
        size = math.exp(rng.uniform(math.log(smallest), math.log(largest)))
        shape = random_shape(rng, size / ELEMENT_BYTES[dtype])
        op = rng.choice(["softmax", "log_softmax"])
        cases.append({"op": op, "shape": shape, "axis": rng.randrange(len(shape)), "dtype": dtype})
    return cases


def as_rows(cases: list[Case], seed: int, widest: int) -> None:
    """Reshapes each case to a softmax of rows, which is all that most users' kernels take."""
    rng = random.Random(seed)
    for case in cases:
        cols = round(widest ** rng.random())
        shape = case["shape"]
        assert isinstance(shape, list)
        case.update(op="softmax", shape=[max(1, math.prod(shape) // cols), cols], axis=1)


def row_case(rng: random.Random, op: str, largest: float) -> Case:
    """Widths are log-uniform, and half are multiples of 8. Rows are log-uniform up to the limit."""
    dtype = rng.choice(["f16", "bf16"] if op.endswith("cast") else list(ELEMENT_BYTES))
    cols = round(2 ** rng.uniform(3, 18))
    cols -= cols % rng.choice([1, 8])
    rows = round(min(1e6, largest / cols / ELEMENT_BYTES[dtype]) ** rng.random())
    return {"op": op, "shape": [max(1, rows), cols], "dtype": dtype}


def channel_case(rng: random.Random, op: str, smallest: float, largest: float) -> Case:
    """Up to 256 samples of 3 to 2,048 channels, and what that leaves for up to three more sizes."""
    dtype = rng.choice(["i8", "u8", "i32"] if op.startswith("quantized") else list(ELEMENT_BYTES))
    elements = math.exp(rng.uniform(math.log(smallest), math.log(largest)))
    elements /= ELEMENT_BYTES.get(dtype, 4 if dtype == "i32" else 1)
    case: Case = {"op": op, "dtype": dtype}
    if "softmax" in op:
        shape = random_shape(rng, elements)
        return {**case, "shape": shape, "axis": rng.randrange(len(shape))}
    channels = round(2 ** rng.uniform(1.6, 11))
    channels -= channels % rng.choice([1, 8, 32]) if channels >= 32 else 0
    rank = rng.choices([0, 1, 2, 3], weights=[1, 2, 6, 1])[0]
    batch = max(
        1, round(min(256, elements / channels) ** rng.random() if rank else elements / channels)
    )
    sizes = [max(1, round((elements / channels / batch) ** (1 / rank))) for _ in range(rank)]
    last = rng.random() < 0.5
    case["shape"] = [batch, *sizes, channels] if last else [batch, channels, *sizes]
    case["layout"] = "channels_last" if last else "channels_first"
    if op.startswith("group"):
        case["num_groups"] = math.gcd(channels, rng.choice([32, 32, 8, channels]))
    elif op.startswith("batch"):
        case["training"] = rng.random() < 0.75
    return case


def attention_case(rng: random.Random, largest: float) -> Case:
    """Of at most about 100 flops for each byte that is allowed."""

    def between(low: float, high: float) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    while True:
        size = rng.choice([32, 40, 64, 64, 64, 72, 80, 96, 128, 128, 128, 128, 160, 192, 256, 512])
        size = between(8, 1024) if rng.random() < 0.1 else size
        size = 8 * between(32, 128) if rng.random() < 0.08 else size
        batch, kv_heads = rng.choice([1, 1, 1, 2, 4, 16, 64]), between(0.6, 24)
        heads, kind = kv_heads * rng.choice([1, 1, 1, 4, 8]), rng.random()
        queries = between(16, 8000) if kind < 0.78 else between(0.6, 16)
        keys = queries if kind < 0.55 else between(30, 40000)
        dtype = rng.choice(["f32", "bf16"])
        cost = 3 if dtype == "f32" else 1
        elements = batch * size * max(heads * queries, kv_heads * keys)
        flops = 4 * batch * heads * queries * keys * size
        if cost * flops > 100 * largest or 16 * elements > largest:
            continue
        case: Case = {"op": "attention", "shape": [batch, heads, queries, size], "dtype": dtype}
        case.update(kv_heads=kv_heads, kv_len=keys)
        if rng.random() < 0.3:
            case["causal"] = "bottom_right"
        if rng.random() < 0.15:
            case["mask_type"] = rng.choice(["bool", "additive"])
        return case


def family_cases(ops: list[str], options: argparse.Namespace) -> list[Case]:
    rng = random.Random(options.seed)
    cases: list[Case] = []
    for _ in range(options.count):
        op = rng.choice(ops)
        if op == "attention":
            cases.append(attention_case(rng, options.largest))
        elif op in CHANNEL_OPERATORS or "softmax" in op:
            cases.append(channel_case(rng, op, options.smallest, options.largest))
        elif op in ROW_NORMS + ROW_GRADIENTS:
            cases.append(row_case(rng, op, options.largest))
        else:
            cases.append({"op": op, "shape": [2 ** rng.randint(1, 8), rng.randint(3, 2048)]})
    return cases


FAMILIES = {
    "attention": ["attention"],
    "memory-bound": ["softmax", "log_softmax", *ROW_NORMS, *TRAINING],
    "row-norms": ROW_NORMS,
    "row-gradients": ROW_GRADIENTS,
    "channels": CHANNEL_OPERATORS,
    "training": TRAINING,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--smallest", type=float, default=1e6, help="bytes of input")
    parser.add_argument("--largest", type=float, default=1e9, help="bytes of input")
    parser.add_argument("--rows", type=int, metavar="WIDEST", help="only rows up to this wide")
    parser.add_argument("--family", choices=["softmax", *FAMILIES], default="softmax")
    options = parser.parse_args()
    cases = random_cases(options.seed, options.count, options.smallest, options.largest)
    if options.family in FAMILIES:
        cases = family_cases(FAMILIES[options.family], options)
    if options.rows:
        as_rows(cases, options.seed, options.rows)
    print("[\n" + ",\n".join(json.dumps(case) for case in cases) + "\n]")


if __name__ == "__main__":
    main()
