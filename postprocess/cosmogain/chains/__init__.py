"""Chains in any usual format, read into one type."""

from cosmogain.chains.chain import Chain, Prior
from cosmogain.chains.comparison import Comparison, compare
from cosmogain.chains.formats.getdist import write_getdist
from cosmogain.chains.loading import load

__all__ = ["Chain", "Comparison", "Prior", "compare", "load", "write_getdist"]
