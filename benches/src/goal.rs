//! Targets, and whether a workload's results meet them.

use serde::Deserialize;

use crate::race::Heat;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    measure: Measure,
    min: Option<f64>,
    max: Option<f64>,
    /// For a ratio: the rivals, of which the best on each input counts.
    #[serde(default)]
    pub of: Vec<String>,
    /// Whether the worst input decides, in place of the geometric mean.
    #[serde(default)]
    each: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Measure {
    Speed,
    Time,
    Size,
    Milliseconds,
    Mib,
    MibPerCore,
    Busy,
    Cores,
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

impl Goal {
    /// Whether the time of the contender called `name` decides this goal.
    pub fn times(&self, name: &str) -> bool {
        self.measure != Measure::Size && self.of.iter().any(|rival| rival == name)
    }

    /// `None` without one of the rivals.
    fn value(&self, heat: &Heat) -> Option<f64> {
        let ours = &heat.scores[0];
        let rivals: Option<Vec<_>> = self.of.iter().map(|name| heat.score(name)).collect();
        let rivals = rivals?;
        let best_seconds = rivals.iter().map(|it| it.seconds()).reduce(f64::min);
        let best_bytes = rivals.iter().map(|it| it.output_bytes).min();
        let mib = ours.peak_bytes() as f64 / f64::from(1 << 20);
        Some(match self.measure {
            Measure::Speed => best_seconds? / ours.seconds(),
            Measure::Time => ours.seconds() / best_seconds?,
            Measure::Size => ours.output_bytes as f64 / best_bytes? as f64,
            Measure::Milliseconds => ours.seconds() * 1e3,
            Measure::Mib => mib,
            Measure::MibPerCore => mib / heat.cores as f64,
            Measure::Busy => ours.busy_cores() / heat.cores as f64,
            Measure::Cores => heat.scaling.as_ref()?.saturating_cores,
        })
    }

    /// One line: the verdict, what was measured and what was wanted.
    pub fn verdict(&self, heats: &[Heat]) -> String {
        let rivals = self.of.join(" or ");
        let values: Option<Vec<f64>> = heats.iter().map(|heat| self.value(heat)).collect();
        let Some(values) = values else {
            return format!("unknown  needs {rivals}");
        };
        let worse = self.min.map_or(f64::max as fn(_, _) -> _, |_| f64::min);
        let (value, summary) = match values[..] {
            [only] => (only, ""),
            [first, ..] if self.each => (values.into_iter().fold(first, worse), " at worst"),
            _ => (geometric_mean(&values), ", geometric mean"),
        };
        let found = match self.measure {
            Measure::Speed => format!("{value:.2}x the speed of {rivals}"),
            Measure::Time => format!("{value:.2}x the time of {rivals}"),
            Measure::Size => format!("{value:.4}x the size of {rivals}"),
            Measure::Milliseconds => format!("{value:.1} ms"),
            Measure::Mib => format!("{value:.0} MiB"),
            Measure::MibPerCore => format!("{value:.0} MiB a core"),
            Measure::Busy => format!("{value:.3} of all cores busy"),
            Measure::Cores => format!("room for {value:.0} cores"),
        };
        let (is_met, wanted) = match (self.min, self.max.unwrap_or(f64::INFINITY)) {
            (Some(min), _) => (value >= min, format!("at least {min}")),
            (None, max) => (value <= max, format!("at most {max}")),
        };
        let verdict = if is_met { "met" } else { "MISSED" };
        format!("{verdict:<7}  {found}{summary} (goal: {wanted})")
    }
}
