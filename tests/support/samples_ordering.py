"""Rows of the sample table: sorting, searching and counting."""

ORDERING = []

_DRAWS = """
    seed initial_seed get_rng_state set_rng_state rand_like randn_like randint randint_like randperm bernoulli
    multinomial normal uniform_ normal_ bernoulli_ random_ exponential_ log_normal_ cauchy_ geometric_
    dropout dropout_ feature_dropout alpha_dropout feature_alpha_dropout native_dropout rrelu rrelu_
"""
_LAYERS = "dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout gumbel_softmax rrelu"
# These have statistical tests in place of a row.
RANDOM_NAMES = {*_DRAWS.split(), *[f"nn.functional.{name}" for name in _LAYERS.split()]}
