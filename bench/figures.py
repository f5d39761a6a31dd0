"""Print figures beside their targets."""

from collections.abc import Mapping


def figure(
    name: str,
    value: float,
    unit: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    aim: float | None = None,
) -> None:
    """Print a measurement, with whether it reaches the required value and the aim."""
    verdicts = []
    sign, required = (1, at_least) if at_most is None else (-1, at_most)
    for kind, target in (("required", required), ("aim", aim)):
        if target is not None:
            reached = sign * value >= sign * target
            verdicts.append(f"{kind} {target:g}: {'met' if reached else 'MISSED'}")
    print(f"{name:58}{value:9.2f} {unit:9}{', '.join(verdicts)}".rstrip(), flush=True)


def breakdown(parts: Mapping[str, float], unit: str = "ms") -> None:
    """Print the parts of the figure above."""
    for name, value in parts.items():
        figure(f"    {name}", value, unit)
