"""The printed answer of `cosmogain probe list NAME`."""

import numpy as np

from cosmogain.common.points import NUMBER, DataPoints
from cosmogain.report.terminal.text import paragraph, printable, table


def describe(points: DataPoints | None) -> str:
    """A line for each point, and the groups that a study leaves out in turn."""
    if points is None:
        return "It has no data points with Gaussian errors."
    labels = points.labels
    x, pair, scale = map(np.asarray, (labels.x, labels.pair, labels.scale))
    quantities = np.asarray(labels.quantity).tolist()
    unit = labels.units.get(labels.axis)
    columns = {
        "number": [*map(str, points.numbers)],
        "quantity": quantities,
        "bins": [f"{i}×{j}" if i else "" for i, j in pair],
        labels.axis + f" [{unit}]" * bool(unit): [
            f"{at:.4g}" * (at == at and labels.axis != NUMBER) for at in x.tolist()
        ],
        "value": [f"{value:.6g}" for value in scale * points.values],
        "error": [f"{error:.4g}" for error in np.abs(scale) * points.errors],
        "unit": [labels.units.get(quantity, "") for quantity in quantities],
    }
    shown = [[title, *cells] for title, cells in columns.items() if any(cells)]
    count = points.values.size
    blocks = [f"{count:,} data point{'s' * (count > 1)}", table([*zip(*shown, strict=True)])]
    if groups := [name for name, mask in points.groups().items() if not mask.all()]:
        blocks.append(paragraph(f"A study leaves out in turn: {'; '.join(groups)}."))
    return printable("\n\n".join(blocks))
