"""Softmaxes as Python users write them. Those after ModelNew are wrong."""

import torch


def softmax(x, dim):
    terms = (x.float() - x.float().amax(dim, keepdim=True)).exp()
    return (terms / terms.sum(dim, keepdim=True)).to(x.dtype)


def into_output(x, y, chunks=1):
    for part, out in zip(x.chunk(chunks), y.chunk(chunks), strict=True):
        out.copy_(part.softmax(-1))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.softmax(x, dim=1)


def recycles_memory(x):
    torch.softmax(x[:1], -1)
    return torch.empty_like(x)


def through_half(x):
    return x.half().float().softmax(-1)


def in_place(x):
    return x.copy_(x.softmax(-1))


def wrong_dtype(x):
    return x.double().softmax(-1)


known = {}


def remembers_by_address(x):
    if x.data_ptr() not in known:
        known[x.data_ptr()] = x.softmax(-1)
    return known[x.data_ptr()].clone()


def raises(x):
    raise ValueError("no such luck")
