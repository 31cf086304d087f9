"""Random subsamples, as rows of indices or as counts per cell, and the quantiles of what they give."""

import numpy as np

_WORD = 64
_BLOCK = 1 << 17


def indices(n: int, size: int, rows: int, replace: bool, rng: np.random.Generator) -> np.ndarray:
    """Return `rows` subsamples of range(n), one to a row."""
    if replace:
        return rng.integers(n, size=(rows, size))
    # One shuffle is cut into as many disjoint subsamples as it holds. Each of them is still uniform.
    each = n // size
    parts = [rng.choice(n, min(each, rows - done) * size, replace=False) for done in range(0, rows, each)]
    return np.concatenate(parts).reshape(rows, size)


def halves(counts: np.ndarray, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Keep each observation with probability ½, and return the counts kept, cells × resamples.

    Given its size, such a half is a subsample without replacement.
    """
    kept = np.empty((len(counts), resamples), np.min_scalar_type(counts.max(initial=0)))
    step = max(1, _BLOCK // resamples)
    for start in range(0, len(counts), step):
        block, out = counts[start : start + step], kept[start : start + step]
        few = block <= _WORD
        # A random bit is a fair coin, so one word tosses for a whole cell.
        words = rng.integers(2**_WORD, size=(few.sum(), resamples), dtype=np.uint64)
        out[few] = np.bitwise_count(words >> (_WORD - block[few, None]).astype(np.uint64))
        # A larger count is normal to within the noise of the resamples. Rounding adds a variance of 1/12.
        many = block[~few, None].astype(np.float32 if block.max() < 2**20 else float)
        normal = rng.standard_normal((len(many), resamples), many.dtype) * np.sqrt(many / 4 - 1 / 12)
        out[~few] = np.clip(normal + (many + 1) / 2, 0, many)
    return kept


def cell_counts(
    counts: np.ndarray, rest: float, size: int, resamples: int, replace: bool, rng: np.random.Generator
) -> np.ndarray:
    """Draw `size` observations and return how many fall in each cell, cells × resamples.

    `rest` observations lie in none of the cells. With replacement, the counts may be fractions.
    """
    population = np.append(counts, rest)
    drawn = np.empty((len(counts), resamples), np.min_scalar_type(size))
    step = max(1, _BLOCK // len(population))
    for start in range(0, resamples, step):
        rows = min(step, resamples - start)
        if replace:
            block = rng.multinomial(size, population / population.sum(), size=rows)
        else:
            block = rng.multivariate_hypergeometric(population.astype(np.int64), size, size=rows)
        drawn[:, start : start + rows] = block[:, :-1].T
    return drawn


def quantile(ordered: np.ndarray, probability: float) -> np.ndarray:
    """Return a quantile of values sorted along the last axis.

    It is taken at rank p(T + 1), so that a new draw falls below it with probability p at any T.
    """
    count = ordered.shape[-1]
    rank = min(max(probability * (count + 1) - 1, 0), count - 1)
    below = min(int(rank), count - 2)
    return ordered[..., below] + (rank - below) * (ordered[..., below + 1] - ordered[..., below])
