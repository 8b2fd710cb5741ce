//! A job's byte counters over time, in a bounded number of evenly spaced readings.

use std::time::Duration;

use pipemill_engine::Counters;
use serde::Serialize;

const READINGS_MAX: usize = 120;

/// The totals at one moment.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Reading {
    pub seconds: f64,
    pub input_bytes: u64,
    pub reduced_bytes: u64,
    pub output_bytes: u64,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Throughput {
    pub readings: Vec<Reading>,
    #[serde(skip)]
    gap_seconds: f64,
}

impl Throughput {
    pub fn seconds(&self) -> f64 {
        self.readings.last().map_or(0.0, |last| last.seconds)
    }

    /// Takes a reading if one is due.
    pub fn offer(&mut self, elapsed: Duration, counters: &Counters) {
        if elapsed.as_secs_f64() >= self.seconds() + self.gap_seconds {
            self.push(elapsed, counters);
        }
    }

    pub fn push(&mut self, elapsed: Duration, counters: &Counters) {
        if self.readings.len() == READINGS_MAX {
            self.readings = self.readings.chunks(2).map(|pair| pair[1]).collect();
            self.gap_seconds = self.seconds() / self.readings.len() as f64;
        }
        self.readings.push(Reading {
            seconds: elapsed.as_secs_f64(),
            input_bytes: counters.input_bytes.get(),
            reduced_bytes: counters.reduced_bytes.get(),
            output_bytes: counters.output_bytes.get(),
        });
    }

    /// The rate of one counter, as the corners of a staircase.
    pub fn rates(&self, bytes: fn(&Reading) -> u64) -> Vec<(f64, f64)> {
        let earlier = [Reading::default()]
            .into_iter()
            .chain(self.readings.clone());
        let steps = earlier.zip(&self.readings).flat_map(|(from, to)| {
            let rate = (bytes(to) - bytes(&from)) as f64 / (to.seconds - from.seconds);
            [(from.seconds, rate), (to.seconds, rate)]
        });
        steps.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_fits_in_few_readings_that_cover_it_evenly() {
        let (mut throughput, counters) = (Throughput::default(), Counters::default());
        for second in 1..=3600 {
            counters.input_bytes.add(500);
            throughput.offer(Duration::from_secs(second), &counters);
        }
        assert!((READINGS_MAX / 2..=READINGS_MAX).contains(&throughput.readings.len()));
        let corners = throughput.rates(|reading| reading.input_bytes);
        assert!(corners.iter().all(|(_, rate)| *rate == 500.0));
        assert!(corners.chunks(2).all(|step| step[1].0 - step[0].0 < 61.0));
    }
}
