"""Factors the covariance of the noise that Pyramid-Flow adds between two stages of sampling."""

from __future__ import annotations

import torch


def factor_covariance(covariance: torch.Tensor) -> torch.Tensor:
    """Its Cholesky factor. At gamma = 1/3 it is singular, and whether it has one is up to the machine's rounding."""
    factor: torch.Tensor
    factor, failed = torch.linalg.cholesky_ex(covariance)
    if failed:
        factor = torch.linalg.cholesky(covariance.double() + 1e-6 * torch.eye(len(covariance))).to(covariance.dtype)
    return factor
