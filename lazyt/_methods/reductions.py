"""Methods that fold dimensions: reductions, running totals and products."""

from lazyt._ops import cumulative, products, reductions, statistics


class Reductions:
    __slots__ = ()

    sum = reductions.sum
    prod = reductions.prod
    mean = reductions.mean
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    max = reductions.max
    min = reductions.min
    any = reductions.any
    all = reductions.all
    count_nonzero = reductions.count_nonzero

    var = statistics.var
    std = statistics.std
    logsumexp = statistics.logsumexp
    norm = statistics.norm

    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
    outer = products.outer
    ger = outer
    vdot = products.vdot
    addmm = products.addmm
    addmm_ = products.in_place(addmm)
    addmv = products.addmv
    addmv_ = products.in_place(addmv)
    addr = products.addr
    addr_ = products.in_place(addr)
    addbmm = products.addbmm
    addbmm_ = products.in_place(addbmm)
    baddbmm = products.baddbmm
    baddbmm_ = products.in_place(baddbmm)

    cumsum = cumulative.cumsum
    cumsum_ = cumulative.cumsum_
    cumprod = cumulative.cumprod
    cumprod_ = cumulative.cumprod_
