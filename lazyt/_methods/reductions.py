"""Methods that fold dimensions: reductions, running totals and products."""

from lazyt._ops import (
    calculus,
    covariance,
    cumulative,
    distances,
    forms,
    matrices,
    products,
    reductions,
    statistics,
    tensor_products,
)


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
    aminmax = reductions.aminmax
    nansum = reductions.nansum
    nanmean = reductions.nanmean
    sum_to_size = reductions.sum_to_size

    var = statistics.var
    std = statistics.std
    logsumexp = statistics.logsumexp
    norm = statistics.norm
    cov = covariance.cov
    corrcoef = covariance.corrcoef
    dist = distances.dist
    renorm = distances.renorm
    renorm_ = forms.in_place(renorm)
    diff = calculus.diff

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
    inner = tensor_products.inner
    kron = tensor_products.kron
    cross = tensor_products.cross
    trace = matrices.trace
    matrix_power = matrices.matrix_power

    cumsum = cumulative.cumsum
    cumsum_ = cumulative.cumsum_
    cumprod = cumulative.cumprod
    cumprod_ = cumulative.cumprod_
    cummax = cumulative.cummax
    cummin = cumulative.cummin
    logcumsumexp = cumulative.logcumsumexp
