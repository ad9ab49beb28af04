"""Methods that sort, search, count and draw random numbers."""

from lazyt._ops import histograms, order_statistics, random, random_fills, sampling, sorting, uniques


class Ordering:
    __slots__ = ()

    sort = sorting.sort
    argsort = sorting.argsort
    msort = sorting.msort
    topk = sorting.topk
    kthvalue = order_statistics.kthvalue
    median = order_statistics.median
    nanmedian = order_statistics.nanmedian
    mode = order_statistics.mode
    quantile = order_statistics.quantile
    nanquantile = order_statistics.nanquantile
    unique = uniques.unique
    unique_consecutive = uniques.unique_consecutive
    bincount = histograms.bincount
    histc = histograms.histc
    histogram = histograms.histogram

    bernoulli = random.bernoulli
    bernoulli_ = random_fills.bernoulli_
    cauchy_ = random_fills.cauchy_
    exponential_ = random_fills.exponential_
    geometric_ = random_fills.geometric_
    log_normal_ = random_fills.log_normal_
    multinomial = sampling.multinomial
    normal_ = random_fills.normal_
    random_ = random_fills.random_
    uniform_ = random_fills.uniform_
