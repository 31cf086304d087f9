"""The sympy classes of the grammar's functions, where sympy has none that serves.

A derivative in an order has no closed form, and stays a `Derivative`. Every argument is a plain expression,
unlike those of sympy's `hyper`.
"""

from typing import Any, ClassVar

import mpmath
import sympy as sp

_LARGEST_EXPANDED = 8  # sympy writes out a whole order as a sum, whose terms cancel more as the order grows


def _unexpanded(theirs: Any) -> type:
    """Return an incomplete gamma function that does not turn into Meijer's G, or into a long sum."""

    def fdiff(self: sp.Function, argindex: int = 2) -> sp.Expr:
        return (sp.Function if argindex == 1 else theirs).fdiff(self, argindex)

    def evaluated(cls: type, a: sp.Expr, z: sp.Expr) -> sp.Expr | None:
        return None if a.is_number and abs(a) > _LARGEST_EXPANDED and z != 0 else theirs.eval(a, z)

    return type(
        theirs.__name__, (theirs,), {"fdiff": fdiff, "eval": classmethod(evaluated), "__module__": __name__}
    )


lowergamma, uppergamma = map(_unexpanded, (sp.lowergamma, sp.uppergamma))
SUBCLASSES = {sp.lowergamma: lowergamma, sp.uppergamma: uppergamma}


class _WithOrders(sp.Function):
    """A function whose derivative has a closed form in its last argument alone."""

    is_real = True
    typeset: ClassVar[str]

    def slope(self, *arguments: sp.Expr) -> sp.Expr:
        raise NotImplementedError

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.slope(*self.args) if argindex == len(self.args) else super().fdiff(argindex)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        call = self.typeset % tuple(map(printer._print, self.args))
        return call if exp is None else f"{call}^{{{exp}}}"


class regularized_beta(_WithOrders):
    typeset = r"I\left(%s, %s; %s\right)"

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr, x: sp.Expr) -> sp.Expr | None:
        return x if x in (0, 1) else None

    def slope(self, *arguments: sp.Expr) -> sp.Expr:
        a, b, x = arguments
        return x ** (a - 1) * (1 - x) ** (b - 1) / sp.beta(a, b)

    def _eval_mpmath(self) -> tuple[Any, ...]:
        return lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True), self.args


class regularized_lower_gamma(_WithOrders):
    typeset = r"P\left(%s, %s\right)"

    def slope(self, *arguments: sp.Expr) -> sp.Expr:
        a, z = arguments
        return z ** (a - 1) * sp.exp(-z) / sp.gamma(a)


class regularized_upper_gamma(_WithOrders):
    typeset = r"Q\left(%s, %s\right)"

    def slope(self, *arguments: sp.Expr) -> sp.Expr:
        return -regularized_lower_gamma(*arguments).fdiff(2)


class _Hypergeometric(_WithOrders):
    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        return sp.S.One if arguments[-1] == 0 else None

    def slope(self, *arguments: sp.Expr) -> sp.Expr:
        *above, below, z = arguments
        return sp.Mul(*above) / below * self.func(*(order + 1 for order in (*above, below)), z)


class hyp0f1(_Hypergeometric):
    typeset = r"{}_0F_1\left(; %s; %s\right)"


class hyp1f1(_Hypergeometric):
    typeset = r"{}_1F_1\left(%s; %s; %s\right)"


class hyp2f1(_Hypergeometric):
    typeset = r"{}_2F_1\left(%s, %s; %s; %s\right)"


class hyperu(_WithOrders):
    typeset = r"U\left(%s, %s, %s\right)"

    def slope(self, *arguments: sp.Expr) -> sp.Expr:
        a, b, z = arguments
        return -a * hyperu(a + 1, b + 1, z)


def in_own_classes(node: sp.Basic) -> sp.Basic:
    """Return a call of sympy's own hypergeometric or incomplete beta function in the classes above."""
    if isinstance(node, sp.hyper) and len(node.bq) == 1 and len(node.ap) <= 2:
        return (hyp0f1, hyp1f1, hyp2f1)[len(node.ap)](*node.ap, *node.bq, node.argument)
    if isinstance(node, sp.betainc | sp.betainc_regularized):
        a, b, low, high = node.args
        share = regularized_beta(a, b, high) - regularized_beta(a, b, low)
        return share * sp.beta(a, b) if isinstance(node, sp.betainc) else share
    return node
