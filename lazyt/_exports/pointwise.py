"""The names that this family adds to `lazyt`."""

from lazyt._methods.pointwise import Pointwise as _Methods
from lazyt._ops.arithmetic import *
from lazyt._ops.bessel import *
from lazyt._ops.complexes import *
from lazyt._ops.functions import *
from lazyt._ops.gamma import *
from lazyt._ops.logarithms import *
from lazyt._ops.logic import *
from lazyt._ops.normal import *
from lazyt._ops.number_parts import *

# The in-place methods that PyTorch also has as functions.
abs_ = _Methods.abs_
acos_ = _Methods.acos_
acosh_ = _Methods.acosh_
arccos_ = _Methods.arccos_
arccosh_ = _Methods.arccosh_
arcsin_ = _Methods.arcsin_
arcsinh_ = _Methods.arcsinh_
arctan_ = _Methods.arctan_
arctanh_ = _Methods.arctanh_
asin_ = _Methods.asin_
asinh_ = _Methods.asinh_
atan_ = _Methods.atan_
atanh_ = _Methods.atanh_
ceil_ = _Methods.ceil_
clamp_ = _Methods.clamp_
clamp_max_ = _Methods.clamp_max_
clamp_min_ = _Methods.clamp_min_
clip_ = _Methods.clip_
conj_physical_ = _Methods.conj_physical_
cos_ = _Methods.cos_
cosh_ = _Methods.cosh_
deg2rad_ = _Methods.deg2rad_
erf_ = _Methods.erf_
erfc_ = _Methods.erfc_
exp_ = _Methods.exp_
exp2_ = _Methods.exp2_
expm1_ = _Methods.expm1_
fix_ = _Methods.fix_
floor_ = _Methods.floor_
frac_ = _Methods.frac_
gcd_ = _Methods.gcd_
i0_ = _Methods.i0_
lcm_ = _Methods.lcm_
ldexp_ = _Methods.ldexp_
log_ = _Methods.log_
log10_ = _Methods.log10_
log1p_ = _Methods.log1p_
log2_ = _Methods.log2_
logit_ = _Methods.logit_
nan_to_num_ = _Methods.nan_to_num_
neg_ = _Methods.neg_
negative_ = _Methods.negative_
rad2deg_ = _Methods.rad2deg_
reciprocal_ = _Methods.reciprocal_
round_ = _Methods.round_
rsqrt_ = _Methods.rsqrt_
sigmoid_ = _Methods.sigmoid_
sin_ = _Methods.sin_
sinc_ = _Methods.sinc_
sinh_ = _Methods.sinh_
sqrt_ = _Methods.sqrt_
square_ = _Methods.square_
tan_ = _Methods.tan_
tanh_ = _Methods.tanh_
trunc_ = _Methods.trunc_
xlogy_ = _Methods.xlogy_
