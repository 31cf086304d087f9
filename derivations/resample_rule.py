"""How many resamples bagging needs.

    python derivations/resample_rule.py

The mean of T plain resamples' densities is the ideal bootstrap's times 1 + ε, where to first order
ε = l_a (ω̄ - E ω*)^a and ω̄ is the mean of the T estimates. That has mean zero and the covariance g⁻¹/(NT).
So log(1 + ε) has the mean -E ε²/2 = -g_ab g^ab/(2NT), and the risk rises by m/(2NT), for m parameters.
Against the gain c/N², bagging breaks even at T = mN/(2c), and keeps a share q of its gain from
T = mN/(2c(1 - q)). Balanced resamples use each row equally often, which removes ε's first-order part.

Below, the rule is set beside simulation for the Poisson distribution.
"""

import argparse

import infogeo as ig

SIZE = 20


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repetitions", type=int, default=5000)
    repetitions = parser.parse_args(arguments).repetitions
    model = ig.load("poisson")
    c = ig.derive(model).risk_improvement
    even = int(len(model.parameters) * SIZE / (2 * c))
    print(f"Poisson, N = {SIZE}: c = {c}, so plain bagging breaks even at T = {even}. N² times the gain:")
    print("sampling       T  simulated   ± error  theory")
    for sampling, resamples in [*(("plain", even * k // 4) for k in (1, 2, 4, 8, 40)), ("balanced", even)]:
        study = ig.simulate_risk(
            model,
            at={"lam": 1},
            sizes=SIZE,
            methods="nonparametric",
            repetitions=repetitions,
            resamples=resamples,
            sampling=sampling,
            rng=0,
        )
        gain, error, theory = study.table.loc[0, ["improvement", "standard_error", "theory"]] * SIZE**2
        print(f"{sampling:<9}{resamples:>7}{gain:>11.3f}{error:>10.3f}{theory:>8.3f}")


if __name__ == "__main__":
    main()
