"""The data points of any cobaya likelihood."""

import logging

from cobaya.log import NoLogging

from cosmogain.common.points import DataPoints
from cosmogain.models.build import Block
from cosmogain.models.fiducial import centre, fiducial_model
from cosmogain.models.points import data_points


def points_of(likelihood: Block, params: Block) -> DataPoints | None:
    """None unless it has Gaussian errors. `likelihood` holds `class` and its options."""
    with NoLogging(logging.CRITICAL):
        model = fiducial_model({"probe": likelihood}, {"cosmogain.theory.Fast": {}}, params)
        return data_points(model, "probe", centre(model))
