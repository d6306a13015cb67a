"""Compares the references that opbench saved with PyTorch's results in f64.

    torch_f64.py RESULTS.json

Each case's name is the folder that it was saved to.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

LARGEST_CODE = {"i8": 127, "i4": 7}


def rms_norm(s, shape, gamma, eps):
    if hasattr(functional, "rms_norm"):  # from PyTorch 2.4
        return functional.rms_norm(s, shape, gamma, eps)
    return s * torch.rsqrt(s.square().mean(-1, keepdim=True) + eps) * gamma


def row_norm(op, t, a):
    s = t["x"] if "x" in t else t["x1"]
    s = a.get("alpha", 1) * s + t.get("x2", 0) + t.get("gx", 0) + t.get("bias", 0)
    out = {"x_sum": s}
    if "rms" in op:
        out["y"] = rms_norm(s, s.shape[-1:], t["gamma"], a["eps"])
        out["rstd"] = torch.rsqrt(s.square().mean(-1) + a["eps"])
        v = out["y"] + t.get("beta", 0)
    else:
        v, out["mean"], out["rstd"] = torch.native_layer_norm(
            s, s.shape[-1:], t.get("gamma"), t.get("beta"), a["eps"]
        )
        out["y"] = v
    out["y_f32"] = out["y"]
    largest = LARGEST_CODE[a.get("dst_type", "i8")]
    for which in ("", "2"):
        if "scale" + which in t:
            scale = t["scale" + which]
            q = (v / scale if a.get("div_mode", True) else v * scale) + t.get(
                "zero_point" + which, 0
            )
        else:
            smoothed = v * t.get("smooth" + which, 1)
            out["out_scale" + which] = scale = smoothed.abs().amax(-1, keepdim=True) / largest
            q = smoothed / scale
        out["q" + which] = q.round().clamp(-largest - 1, largest)
    return out


def channel_norm(op, t, a):
    last = a["layout"] == "channels_last"
    x = (t["x"].movedim(-1, 1) if last else t["x"]).contiguous()
    out = {}
    if op == "group_norm":
        sizes = (*x.shape[:2], x[0, 0].numel(), a["num_groups"])
        y, out["mean"], out["rstd"] = torch.native_group_norm(
            x, t["gamma"], t["beta"], *sizes, a["eps"]
        )
    elif op == "batch_norm":
        running = [
            t.get(name, t["gamma"].detach()).clone() for name in ("running_mean", "running_var")
        ]
        y, out["save_mean"], out["save_rstd"] = torch.native_batch_norm(
            x, t["gamma"], t["beta"], *running, a["training"], a.get("momentum", 0), a["eps"]
        )
        out["new_running_mean"], out["new_running_var"] = running
    else:
        x = (x - a["in_zero"]) * a["in_scale"]
        v = functional.batch_norm(x, t["mean"], t["var"], t["gamma"], t["beta"], eps=a["eps"])
        y = (v / a["out_scale"] + a["out_zero"]).round().clamp(-128, 127)
    return {**out, "y": y.movedim(1, -1) if last else y}


def attention(t, a):
    q, length, keys = t["q"], t["q"].shape[2], a["kv_len"]
    k, v = (t[name].repeat_interleave(q.shape[1] // a["kv_heads"], 1) for name in "kv")
    mask = t.get("mask", torch.zeros(1))
    mask = mask.log() if a["mask_type"] == "bool" else mask
    offset = {"none": keys, "top_left": 0, "bottom_right": keys - length}[a["causal"]]
    mask = mask + torch.ones(length, keys).double().tril(offset).log()
    if hasattr(functional, "scaled_dot_product_attention"):  # from PyTorch 2.0
        y = functional.scaled_dot_product_attention(q, k, v, mask, scale=a["scale"])
    else:
        y = (q @ k.transpose(2, 3) * a["scale"] + mask).softmax(-1) @ v
    return {"y": y.nan_to_num()}  # older versions give NaN for a row with no key


def forward(op, t, a):
    if op == "attention":
        return attention(t, a)
    if "softmax" in op:
        return {"y": getattr(torch, op)(t["x"], a["axis"])}
    return (channel_norm if "layout" in a else row_norm)(op, t, a)


def backward(op, t, a):
    """By autograd, which keeps its own statistics in f64, where opbench's inputs are f32."""
    if "softmax" in op:
        t["x"] = t["y"] if op.startswith("log") else t["y"].log()
    elif "rms" not in op:
        t["beta"] = torch.zeros_like(t["gamma"])
    names = {"x": "dx", "x1": "dx", "gx": "dgx", "gamma": "dgamma", "beta": "dbeta"}
    leaves = {names[name]: t[name].requires_grad_() for name in names if name in t}
    out = forward(op, t, a)
    loss = (out["y"] * t["dy"]).sum() + (
        out["x_sum"] * t["dsum"] if "dsum" in t else torch.zeros(1)
    ).sum()
    return dict(zip(leaves, torch.autograd.grad(loss, list(leaves.values())), strict=True))


def main():
    worst, outputs = [0.0, 0.0], 0
    for case in json.loads(Path(sys.argv[1]).read_text())["cases"]:
        saved = {
            p.stem: torch.from_numpy(np.load(p)).double() for p in Path(case["name"]).iterdir()
        }
        inputs = {name: value for name, value in saved.items() if f"{name}.ref" not in saved}
        op = case["op"].removesuffix("_backward")
        is_forward = op == case["op"]
        expected = (forward if is_forward else backward)(op, inputs, case["attributes"])
        for name in saved.keys() - inputs.keys():
            want, got = expected[name].flatten(), saved[f"{name}.ref"].flatten()
            error = float((got - want).abs().max() / want.abs().max())
            assert error < (1e-12 if is_forward else 1e-6), (case["id"], name, error)
            worst[is_forward], outputs = max(worst[is_forward], error), outputs + 1
    print(f"{outputs} outputs agree, within {worst[1]:.1e} forward and {worst[0]:.1e} backward")


main()
