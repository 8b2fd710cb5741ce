//! The contents of `workloads.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::goal::Goal;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// Comes before every command.
    pub preamble: String,
    pub tools: BTreeMap<String, Tool>,
    pub races: BTreeMap<String, Race>,
    pub workloads: Vec<Workload>,
}

impl Suite {
    pub fn load() -> Self {
        toml::from_str(include_str!("../workloads.toml")).expect("a test reads it")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub install: String,
    /// Prints its version, where `--version` does not.
    pub version: Option<String>,
}

/// Programs that do the same work.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Race {
    pub contenders: Vec<Contender>,
    /// The tools without which nothing can be run or checked.
    pub needs: Vec<String>,
    /// Run once for each input, untimed.
    pub setup: String,
    /// Run before each timing.
    pub prepare: String,
    /// Prints the right answer.
    pub expect: String,
    /// Prints a contender's answer.
    pub result: String,
    pub any_order: bool,
    pub shows_size: bool,
    /// How many calls one timing averages over.
    pub calls: u32,
}

impl Default for Race {
    fn default() -> Self {
        Self {
            contenders: Vec::new(),
            needs: Vec::new(),
            setup: String::new(),
            prepare: String::new(),
            expect: "cat in".into(),
            result: "cat out".into(),
            any_order: false,
            shows_size: false,
            calls: 1,
        }
    }
}

#[derive(Deserialize)]
pub struct Contender {
    /// Its first word is the tool.
    pub name: String,
    pub command: String,
}

impl Contender {
    pub fn tool(&self) -> &str {
        self.name.split(' ').next().unwrap_or_default()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub name: String,
    pub race: String,
    pub inputs: Vec<String>,
    /// The contenders that take part, if not all.
    only: Option<Vec<String>>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub also_on_one_core: bool,
    /// Whether the inputs leave the page cache before each run.
    #[serde(default)]
    pub cold: bool,
    #[serde(default)]
    pub goals: Vec<Goal>,
}

impl Workload {
    /// Whether `name` is this workload's, or its group's.
    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.name.split('/').next() == Some(name)
    }

    pub fn admits(&self, contender: &Contender) -> bool {
        (self.only.as_ref()).is_none_or(|names| names.contains(&contender.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_in_the_suite_is_defined() {
        let suite = Suite::load();
        for workload in &suite.workloads {
            let race = &suite.races[&workload.race];
            let tools = race.contenders.iter().map(Contender::tool);
            for tool in tools.chain(race.needs.iter().map(String::as_str)) {
                assert!(suite.tools.contains_key(tool), "{tool}");
            }
            let rivals = workload.goals.iter().flat_map(|goal| &goal.of);
            for name in rivals.chain(workload.only.iter().flatten()) {
                assert!(race.contenders.iter().any(|it| it.name == *name), "{name}");
            }
        }
    }
}
