"""Fits and scores a logistic regression."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import mannwhitneyu

MIN_SCORED_PAUSE_SECONDS = 0.5
"""An AUC compares turn ends with the inner pauses that are longer than this."""

type Array = NDArray[np.float64]


def fit_regression(
    features: Array, labels: NDArray[np.bool], l2_penalty: float
) -> tuple[Array, float]:
    """Fit on standardized features, and return the weights and the bias for the raw ones."""
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    standardized = (features - mean) / deviation

    def compute_loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        weights, bias = parameters[:-1], parameters[-1]
        logits = standardized @ weights + bias
        residuals = expit(logits) - labels
        loss = (
            np.logaddexp(0, logits) - labels * logits
        ).sum() + l2_penalty / 2 * weights @ weights
        return loss, np.append(residuals @ standardized + l2_penalty * weights, residuals.sum())

    initial = np.zeros(features.shape[1] + 1)
    parameters = minimize(compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B").x
    weights = parameters[:-1] / deviation
    return weights, float(parameters[-1] - mean @ weights)


def compute_auc(scores: Array, labels: NDArray[np.bool]) -> float:
    positives, negatives = scores[labels], scores[~labels]
    return float(mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives))
