"""A tensor's history, as properties and methods."""

from lazyt._autograd import attributes
from lazyt._ops import copies
from lazyt._ops.signatures import typed


class Gradients:
    __slots__ = ()

    requires_grad = property(attributes.requires_grad, attributes.requires_grad_)  # type: ignore[arg-type]
    grad = property(attributes.grad, attributes.set_grad, attributes.set_grad)
    data = property(copies.detach, attributes.set_data)
    grad_fn = property(attributes.grad_fn)
    is_leaf = property(attributes.is_leaf)
    retains_grad = property(attributes.retains_grad)

    backward = attributes.backward
    detach_ = attributes.detach_
    register_hook = typed(attributes.register_hook)
    register_post_accumulate_grad_hook = typed(attributes.register_post_accumulate_grad_hook)
    requires_grad_ = attributes.requires_grad_
    retain_grad = attributes.retain_grad
