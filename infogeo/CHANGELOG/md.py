# Changelog

## Since 0.1.0

Model files and risk checkpoints of 0.1.0 open unchanged.

### Changed defaults, with the step that upgrades a program

| Change | For the old behaviour |
|---|---|
| `ig.predictive` is calibrated by default, so its tails are wider. | Pass `method="nonparametric"` for the old numbers. |
| `infogeo predict` adds a calibrated column, bounds and Monte Carlo errors. Its JSON keeps its keys. | `--method nonparametric` |
| A bootstrap takes more than 2000 resamples where its far levels would depend on the seed. | `resamples=2000` |
| `infogeo fit --plot` draws probability paper or residuals. Its `--csv` gains the bounds. | `--kind density` |
| A total or other summary row, anywhere in a table, stops the command. | `--skip-rows` leaves it out; `--keep-totals` reads it. |
| So does a column of counts or censoring flags that is left unread. | `--counts` or `--censored` uses it; `--ignore` does not. |
| A lone `id` column and a hidden sheet are not read unasked. | Name them, with `--column` and `--sheet`. |
| The dates of a column must share one form. A table may not have two columns of one name. | Correct the table. |
| A statistic of a polars table gets that table, not an array. | Pass `table.to_numpy()`. |

### New

- Rows may be censored on either side or to an interval, truncated, or counted, in any combination.
- Confidence bounds for any quantity, tests of fit, nested tests, `compare`, probability paper and return-level plots.
- Regression on any parameter from a formula, Firth's estimate, and peaks over a threshold.
- Models declared by a cdf, a survival function, a hazard or a kernel, or with atoms; `reparametrize`; more special functions.
- Tables may be xls, ods, parquet or compressed, and UTF-16 and cp1252 need no option. A column may carry a unit or a currency.
  `<1` and `>500` are censored values.
- Times are read whole, in the API too: `24:00`, `p. m.`, `UTC-4`.
