"""An update whose robust term changes form as its radius grows."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor

from sarl_bench.compute import Compute
from sarl_bench.kernel import Kernel
from sarl_bench.regularizers.settings import Form, Forms


class RampedKernel:
    """One kernel for each form in use, so that no update pays for a term that it does not have."""

    def __init__(
        self,
        update: Callable[..., Sequence[Tensor]],
        forms: Forms,
        compute: Compute,
        may_round: bool = False,
    ) -> None:
        """`update` takes the form and then tensors."""
        self._forms = forms
        self._kernels: dict[Form, Kernel] = {
            form: Kernel(partial(update, form), compute, may_round) for form in forms
        }

    def at(self, growth: float) -> Kernel:
        """The kernel for this share of the full radius."""
        return self._kernels[self._forms[(growth > 0) + (growth >= 1)]]

    def prepare(self, *arguments: Tensor) -> None:
        for kernel in self._kernels.values():
            kernel.prepare(*arguments)
