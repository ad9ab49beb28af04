"""Past a selection's count lies padding, which kernels read on purpose and then mask away.

The interpreter would call that an uninitialised read. So a plan that compacts gets its new memory filled with
poison first, which still spoils any result that depends on it.
"""

import numpy as np

from lazyt.backends.cuda import program
from lazyt.ir import ops


def poison():
    launch = program._Bound.launch

    def poisoning(bound, buffers, *rest):
        prepared = launch(bound, buffers, *rest)
        if any(schema.find(ops.COMPACT) for schema, _ in bound.plan.kernels):
            addresses = [
                prepared._table[0],
                *[buffer.address for buffer in buffers[len(bound.plan.sources) :]],
            ]
            for address, nbytes in zip(addresses, [bound.arena_bytes, *bound.made_bytes], strict=True):
                noise = np.full(nbytes, 0xFB, np.uint8)
                bound.plan.gpu.upload(address, noise.ctypes.data, nbytes)
        return prepared

    program._Bound.launch = poisoning
