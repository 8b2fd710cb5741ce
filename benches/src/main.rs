//! Times pipemill beside its peers on the workloads in `workloads.toml`, and checks every output.

mod data;
mod goal;
mod race;
mod scaling;
mod suite;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Result, ensure};
use clap::Parser;
use pipemill::measure::{self, Machine};
use pipemill::units::{format_count, parse_size};
use pipemill_engine::Resources;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use data::Corpus;
use goal::geometric_mean;
use race::{Heat, Shell};
use suite::{Contender, Suite, Workload};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Times pipemill beside the installed peers, and checks every output
#[derive(Parser)]
#[command(bin_name = "benches/run")]
struct Options {
    /// Logs, and prose named .txt or .csv; compressed or not [default: ../shared/corpus]
    files: Vec<PathBuf>,

    /// Run only these workloads or groups, such as bzip2/logs,sort
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',')]
    workloads: Vec<String>,

    /// List the workloads
    #[arg(long)]
    list: bool,

    /// Cut every input to this size, for a quick run
    #[arg(long, value_parser = parse_size)]
    size: Option<u64>,

    /// Runs of pipemill, and of each peer whose time a goal rests on; the others run once
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// The folder with the pipemill to time [default: this program's]
    #[arg(long, value_name = "DIR")]
    bin_dir: Option<PathBuf>,
}

struct Bench {
    suite: Suite,
    corpus: Corpus,
    shell: Shell,
    installed: BTreeSet<String>,
    runs: u32,
}

fn main() -> ExitCode {
    if let Err(error) = run(Options::parse(), Suite::load()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(mut options: Options, mut suite: Suite) -> Result<()> {
    for name in &options.workloads {
        let is_known = suite.workloads.iter().any(|it| it.is_named(name));
        ensure!(is_known, "no workload is called {name}; see --list");
    }
    let names = &options.workloads;
    (suite.workloads).retain(|it| names.is_empty() || names.iter().any(|name| it.is_named(name)));
    if options.list {
        for workload in &suite.workloads {
            println!("{:<21} {}", workload.name, workload.inputs.join(", "));
        }
        return Ok(());
    }
    if options.files.is_empty() {
        options
            .files
            .push(format!("{ROOT}/../shared/corpus").into());
    }

    let own_dir = env::current_exe()?.with_file_name("");
    let bin_dir = options
        .bin_dir
        .as_ref()
        .unwrap_or(&own_dir)
        .canonicalize()?;
    let (program, bytes_max) = (bin_dir.join("pipemill"), options.size.unwrap_or(u64::MAX));
    let path = format!(
        "{}:{ROOT}/tools/hadoop:{}",
        own_dir.display(),
        env::var("PATH")?
    );
    let scratch = tempfile::tempdir_in(Resources::default().tmp_dir())?;
    let shell = Shell {
        dir: scratch.path().join("race"),
        preamble: suite.preamble.clone(),
        env: [("PATH".into(), format!("{}:{path}", bin_dir.display()))].into(),
    };
    fs::create_dir(&shell.dir)?;
    let machine = Machine::this();
    println!("{machine}; page cache warm, except for cold workloads");
    let bench = Bench {
        installed: find_tools(&suite, &shell),
        corpus: Corpus::unpack(&options.files, &program, scratch.path(), bytes_max)?,
        runs: options.runs,
        suite,
        shell,
    };
    bench.run_all(machine.cores)
}

/// Prints the version of each tool that the workloads use, or how to install it.
fn find_tools(suite: &Suite, shell: &Shell) -> BTreeSet<String> {
    let used = suite.workloads.iter().flat_map(|workload| {
        let race = &suite.races[&workload.race];
        let entrants = race.contenders.iter().filter(|it| workload.admits(it));
        (entrants.map(|it| it.tool().to_owned())).chain(race.needs.clone())
    });
    let mut tools: BTreeSet<String> = used.collect();
    tools.retain(|name| {
        let tool = &suite.tools[name];
        let script = (tool.version.clone()).unwrap_or(format!("{name} --version"));
        let version = measure::version(&mut shell.command(&["sh"], &script));
        match &version {
            Some(version) => println!("  {name} {version}"),
            None => println!("  {name} is skipped; install it with: {}", tool.install),
        }
        version.is_some()
    });
    tools
}

impl Bench {
    /// A workload that fails does not stop the others.
    fn run_all(&self, core_count: usize) -> Result<()> {
        let (all_cpus, mut one_cpu) = (sched_getaffinity(None)?, CpuSet::new());
        one_cpu.set(sched_getcpu());
        let (mut summary, mut has_failed) = (String::new(), false);
        for workload in &self.suite.workloads {
            let one = (workload.also_on_one_core && core_count > 1).then_some((1, &one_cpu));
            let mut one_core_seconds = None;
            for (cores, cpus) in one.into_iter().chain([(core_count, &all_cpus)]) {
                sched_setaffinity(None, cpus)?;
                let title = format!("{}, {}", workload.name, format_count(cores as u64, "core"));
                println!("\n{title}");
                let verdicts = match self.run(workload, cores) {
                    Ok(heats) if heats.is_empty() => vec!["skipped".into()],
                    Ok(heats) => verdicts(workload, &heats, &mut one_core_seconds),
                    Err(error) => {
                        has_failed = true;
                        println!("  {error:#}");
                        vec!["FAILED".into()]
                    }
                };
                for verdict in verdicts {
                    println!("  {verdict}");
                    summary += &format!("  {title:<31} {verdict}\n");
                }
            }
        }
        print!("\nSummary\n{summary}");
        ensure!(!has_failed, "a workload failed");
        Ok(())
    }

    /// Prints a table for each input, or why there is none.
    fn run(&self, workload: &Workload, cores: usize) -> Result<Vec<Heat>> {
        let race = &self.suite.races[&workload.race];
        if let Some(tool) = race.needs.iter().find(|it| !self.installed.contains(*it)) {
            println!("  needs {tool}");
            return Ok(Vec::new());
        }
        let mut entrants: Vec<(&Contender, u32)> = Vec::new();
        for contender in race.contenders.iter().filter(|it| workload.admits(it)) {
            let is_timed = workload.goals.iter().any(|it| it.times(&contender.name));
            let is_repeated = is_timed || entrants.is_empty();
            if self.installed.contains(contender.tool()) {
                entrants.push((contender, if is_repeated { self.runs } else { 1 }));
            }
        }
        let mut shell = self.shell.clone();
        shell.env.extend(workload.env.clone());
        shell.env.insert("JOBS".into(), cores.to_string());

        let mut heats = Vec::new();
        for entry in &workload.inputs {
            for mut recipe in self.corpus.recipes(entry)? {
                fs::remove_dir_all(&shell.dir)?;
                fs::create_dir(&shell.dir)?;
                recipe.write(&shell.dir.join("in"))?;
                let heat = Heat::run(&shell, race, &entrants, cores, workload.cold)?;
                print!("{}", heat.table(&recipe.name, race.shows_size));
                (heat.scaling.iter()).for_each(|scaling| println!("    {scaling}"));
                heats.push(heat);
            }
        }
        if heats.is_empty() {
            println!("  none of the given files suits it");
        }
        Ok(heats)
    }
}

/// Prints the mean ratios, and returns a line for each goal. A run on one core leaves its time in
/// `one_core_seconds`, for the next to be compared with.
fn verdicts(
    workload: &Workload,
    heats: &[Heat],
    one_core_seconds: &mut Option<f64>,
) -> Vec<String> {
    let mean_seconds = |index: usize| {
        let seconds = heats.iter().map(|heat| heat.scores[index].seconds());
        geometric_mean(&seconds.collect::<Vec<_>>())
    };
    let rivals = heats[0].scores.iter().enumerate().skip(1);
    for (index, rival) in rivals.filter(|_| heats.len() > 1) {
        let speed = mean_seconds(index) / mean_seconds(0);
        println!("  {speed:.2}x the speed of {}, geometric mean", rival.name);
    }
    let scaling = one_core_seconds.replace(mean_seconds(0)).map(|seconds| {
        format!(
            "scaling  {:.2}x the speed of one core",
            seconds / mean_seconds(0)
        )
    });
    let goals = workload.goals.iter().map(|goal| goal.verdict(heats));
    goals.chain(scaling).collect()
}
