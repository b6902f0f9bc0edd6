"""The printed answer of `cosmogain forecast`."""

from collections.abc import Sequence

from cosmogain.report.terminal.text import (
    answer,
    bits,
    paragraph,
    systematic,
    table,
)
from cosmogain.stats import Forecast


def describe(result: Forecast, params: Sequence[str], prior: str, probe: str, model: str) -> str:
    """The expected gain and its distribution, and the Gaussian limit."""
    changes = f", with {', '.join(params)}" if params else ""
    sections = [f"Forecast for {probe}, added to {prior} in {model}{changes}\n{_gain(result)}"]
    if result.gaussian_expected_bits is not None:
        limit = (
            f"The Gaussian approximation, an upper limit to ⟨D⟩, gives {result.gaussian_expected_bits:.2f}"
        )
        sigma = result.gaussian_sigma_bits
        scatter = "" if sigma is None else f", with a scatter of {sigma:.2f}"
        sections.append(paragraph(f"{limit} bits{scatter}.", ""))
    return answer(sections, result.notes)


def _gain(result: Forecast) -> str:
    """The expected gain with its scatter and quantiles, or why there is none."""
    if result.expected_bits is None or result.sigma_bits is None or result.quantiles is None:
        return paragraph(f"No estimate. {result.reason}")
    lowest, low, median, high, highest = result.quantiles.values()
    rows = table(
        [
            ["⟨D⟩", bits(result.expected_bits, result.expected_bits_err), "expected gain"],
            ["σ(D)", bits(result.sigma_bits, result.sigma_bits_err), "its scatter between data sets"],
            ["median", f"{median:.2f} bits", f"of {result.n_mocks:,} mock data sets"],
            ["68%", f"{low:.2f} to {high:.2f} bits", ""],
            ["95%", f"{lowest:.2f} to {highest:.2f} bits", ""],
        ]
    )
    parts = {
        "⟨D⟩": systematic(result.expected_bits_err, result.expected_bits_sys_err),
        "σ(D)": systematic(result.sigma_bits_err, result.sigma_bits_sys_err),
    }
    return "\n".join([rows, *(paragraph(f"{name}: {text}") for name, text in parts.items() if text)])
