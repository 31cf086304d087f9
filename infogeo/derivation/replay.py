"""An engine whose formulas do not depend on what was derived before it.

An engine names each integral when it first meets it, and writes later ones in those. So the form of a formula
depends on the quantities that were asked for earlier, although its value does not.
"""

from contextlib import suppress

from infogeo.derivation.engine import Engine, engine_of
from infogeo.derivation.quantities import Quantity
from infogeo.errors import InfogeoError
from infogeo.expectation.checked import Formula
from infogeo.model import Model


class Replay(Engine):
    """Gives what a new engine would. It borrows from `shared` while that was asked the same, in order."""

    def __init__(self, shared: Engine) -> None:
        super().__init__(shared.model, shared.table)
        self._shared, self._borrowing = shared, shared.model.origin is None

    def admit(self, quantity: Quantity | None) -> None:
        self._shared.admit(quantity)

    def _engine_of(self, base: Model) -> Engine:
        return Replay(engine_of(base))

    def _derive(self, quantity: Quantity) -> Formula:
        if self._borrowing:
            if all(own is other for own, other in zip(self.asked, self._shared.asked, strict=False)):
                return self._shared.formula(quantity)
            self._borrowing = False
            for earlier in self.asked[:-1]:
                with suppress(InfogeoError):
                    super()._derive(earlier)
        return super()._derive(quantity)
