"""Methods that sort, search, count and draw random numbers."""

from lazyt._ops import random, random_fills, sorting


class Ordering:
    __slots__ = ()

    sort = sorting.sort
    argsort = sorting.argsort
    msort = sorting.msort
    topk = sorting.topk

    bernoulli = random.bernoulli
    bernoulli_ = random_fills.bernoulli_
    cauchy_ = random_fills.cauchy_
    exponential_ = random_fills.exponential_
    geometric_ = random_fills.geometric_
    log_normal_ = random_fills.log_normal_
    normal_ = random_fills.normal_
    random_ = random_fills.random_
    uniform_ = random_fills.uniform_
