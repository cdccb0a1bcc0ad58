"""An exponential moving average, for estimates that must follow a machine's changing speed."""

from dataclasses import dataclass


@dataclass
class MovingAverage:
    """The average amount per unit, such as seconds per token, over about `window_units` units."""

    value: float
    window_units: float

    def record(self, amount: float, unit_count: float = 1) -> None:
        """Record that `unit_count` units, which must be positive, came to `amount` in total."""
        weight = min(1, unit_count / self.window_units)
        self.value += weight * (amount / unit_count - self.value)
