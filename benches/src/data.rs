//! The inputs of workloads: the given files, mixtures of them, and seeded synthetic data.
//!
//! Everything is streamed, since our own peak memory is the least that a child can report.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use pipemill::measure;
use pipemill::units::parse_size;
use pipemill_codecs::Codec;

const SMALL_FILE_BYTES: u64 = 20_000;

const LONG_LINE_BYTES: usize = 1_000_000;

/// 2^64 divided by the golden ratio. Which of its multiples wrap to above it spells the Fibonacci word.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// Appends the next line, or stretch, of some data to an empty buffer.
type Generator<'a> = Box<dyn FnMut(&mut Vec<u8>) -> Result<()> + 'a>;

/// The given files, unpacked.
pub struct Corpus {
    logs: Vec<PathBuf>,
    prose: Vec<PathBuf>,
    bytes_max: u64,
}

/// An input that has not been written yet.
pub struct Recipe<'a> {
    pub name: String,
    bytes: u64,
    generator: Generator<'a>,
}

impl Corpus {
    /// Files named `.txt` or `.csv` are prose, `.md` is left out, and the rest are logs.
    pub fn unpack(names: &[PathBuf], program: &Path, dir: &Path, bytes_max: u64) -> Result<Self> {
        let (mut logs, mut prose) = (Vec::new(), Vec::new());
        for (number, input) in pipemill_engine::list(names)?.inputs.iter().enumerate() {
            let folder = dir.join(number.to_string());
            let mut path = folder.join(input.path.file_name().unwrap_or_default());
            let suffix = |path: &Path| path.extension().unwrap_or_default().display().to_string();
            if Codec::from_suffix(suffix(&path).as_bytes()).is_some() {
                path.set_extension("");
            }
            let kind = match &*suffix(&path) {
                "md" => continue,
                "txt" | "csv" => &mut prose,
                _ => &mut logs,
            };
            fs::create_dir_all(folder)?;
            let mut unpack = Command::new(program);
            unpack.args(["cat", "--"]).arg(&input.path);
            measure::time(unpack.stdout(File::create(&path)?))?;
            kind.extend((path.metadata()?.len() > 0).then_some(path));
        }
        Ok(Self {
            logs,
            prose,
            bytes_max,
        })
    }

    /// What an entry of a workload's `inputs` stands for.
    pub fn recipes(&self, entry: &str) -> Result<Vec<Recipe<'_>>> {
        let files = match entry.split_once(' ') {
            None if entry == "each-log" => &self.logs,
            None if entry == "each-prose" => &self.prose,
            None => bail!("the input {entry} has no size"),
            Some((kind, _)) if self.logs.is_empty() && uses_logs(kind) => return Ok(Vec::new()),
            Some((kind, size)) => {
                let bytes = parse_size(size).map_err(anyhow::Error::msg)?;
                return Ok(vec![self.recipe(kind, bytes, self.generator(kind)?)]);
            }
        };
        let recipes = files.chunks(1).map(|file| {
            let name = file[0].file_name().unwrap_or_default().to_string_lossy();
            Ok(self.recipe(&name, file[0].metadata()?.len(), lines_of(file)))
        });
        recipes.collect()
    }

    fn recipe<'a>(&self, name: &str, bytes: u64, generator: Generator<'a>) -> Recipe<'a> {
        Recipe {
            name: name.to_owned(),
            bytes: bytes.min(self.bytes_max),
            generator,
        }
    }

    fn generator(&self, kind: &str) -> Result<Generator<'_>> {
        let mut logs = lines_of(&self.logs);
        Ok(match kind {
            "logs" | "small-files" => logs,
            // What every peer reads alike: one field of printable ASCII.
            "ascii-logs" => Box::new(move |line| {
                logs(line)?;
                line.retain(|byte| byte.is_ascii_graphic() || *byte == b' ');
                line.extend(if line.is_empty() { "-\n" } else { "\n" }.bytes());
                Ok(())
            }),
            "long-lines" => Box::new(move |line| {
                while line.len() < LONG_LINE_BYTES {
                    logs(line)?;
                }
                line.iter_mut()
                    .filter(|byte| !byte.is_ascii_graphic())
                    .for_each(|byte| *byte = b' ');
                line.push(b'\n');
                Ok(())
            }),
            "no-delimiter" => Box::new(move |line| {
                logs(line)?;
                line.retain(u8::is_ascii_alphanumeric);
                line.push(b'x');
                Ok(())
            }),
            _ => {
                let (mut random, mut number, shape) = (Rng::with_seed(1), 0, synthetic(kind)?);
                Box::new(move |line| {
                    number += 1;
                    line.extend(shape(&mut random, number));
                    Ok(())
                })
            }
        })
    }
}

fn uses_logs(kind: &str) -> bool {
    synthetic(kind).is_err()
}

/// The lines of `files`, over and over.
fn lines_of(files: &[PathBuf]) -> Generator<'_> {
    let (mut files, mut open) = (files.iter().cycle(), None::<BufReader<File>>);
    Box::new(move |line| {
        while (open.as_mut()).map_or(Ok(0), |file| file.read_until(b'\n', line))? == 0 {
            let next = files.next().expect("there is a file");
            open = Some(BufReader::new(File::open(next)?));
        }
        line.extend((!line.ends_with(b"\n")).then_some(b'\n'));
        Ok(())
    })
}

/// What makes the numbered stretch of one kind of data.
fn synthetic(kind: &str) -> Result<fn(&mut Rng, u64) -> Vec<u8>> {
    Ok(match kind {
        "random-bytes" => |random, _| (0..1000).map(|_| random.u8(..)).collect(),
        "one-byte" => |_, _| vec![b'a'; 1000],
        "period-2" => |_, _| b"ab".repeat(500),
        "period-7" => |_, _| b"abc de\n".repeat(100),
        "period-1000" => |_, _| word(&mut Rng::with_seed(2), 1000).into(),
        "one-line" => |_, _| b"Jan  4 12:00:00 web sshd[411]: Connection closed by peer\n".into(),
        "fibonacci" => |_, number| {
            let letter = |at: u64| b'a' + u8::from(at.wrapping_mul(GOLDEN) >= GOLDEN);
            (number * 1000..number * 1000 + 1000).map(letter).collect()
        },
        "table" => |random, number| {
            let (user, cents) = (random.u32(..50_000), random.u32(..100_000));
            let (day, state) = (number / 9000 % 28 + 1, ["paid", "open"][random.usize(..2)]);
            let (code, price) = (word(random, 6), f64::from(cents) / 100.0);
            format!("{number},2024-03-{day:02},{user},{code},{price:.2},{state}\n").into()
        },
        "short-lines" => |random, _| format!("{}\n", random.u32(..10_000)).into(),
        "random-keys" => |random, _| record(word(random, 10), random),
        "few-keys" => |random, _| record(format!("status-{:03}", random.u32(..16)), random),
        "sorted-keys" => |random, number| record(format!("{number:010}"), random),
        "numeric-keys" => |random, _| record(random.i32(..).to_string(), random),
        "hot-key" => |random, number| match number % 10 {
            0 => record(word(random, 10), random),
            _ => record("hot-key-00".into(), random),
        },
        _ => bail!("no input is called {kind}"),
    })
}

fn word(random: &mut Rng, length: usize) -> String {
    (0..length).map(|_| random.alphanumeric()).collect()
}

/// 100 bytes, with a key of ten.
fn record(key: String, random: &mut Rng) -> Vec<u8> {
    format!("{key}\t{}\n", word(random, 88)).into()
}

impl Recipe<'_> {
    /// Writes a file at `path`, or a folder of small ones, and leaves nothing for the disk to do.
    pub fn write(&mut self, path: &Path) -> Result<()> {
        ensure!(self.bytes > 0, "{} would be empty", self.name);
        if self.name == "small-files" {
            fs::create_dir(path)?;
            for number in 0..self.bytes.div_ceil(SMALL_FILE_BYTES) {
                self.write_file(&path.join(format!("{number:05}.log")), SMALL_FILE_BYTES)?;
            }
        } else {
            self.write_file(path, self.bytes)?;
        }
        Ok(rustix::fs::syncfs(File::open(path)?)?)
    }

    /// Stops at the first line end at or after `bytes`.
    fn write_file(&mut self, path: &Path, bytes: u64) -> Result<()> {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
        let (mut line, mut written_bytes) = (Vec::new(), 0);
        while written_bytes < bytes {
            line.clear();
            (self.generator)(&mut line)?;
            file.write_all(&line)?;
            written_bytes += line.len() as u64;
        }
        Ok(file.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fibonacci_input_is_a_stretch_of_the_fibonacci_word() {
        let (mut before, mut whole) = ("a".to_owned(), "ab".to_owned());
        while whole.len() < 10_000 {
            (before, whole) = (whole.clone(), whole + &before);
        }
        let make = |number| synthetic("fibonacci").unwrap()(&mut Rng::new(), number);
        assert!(whole.contains(&String::from_utf8([make(1), make(2)].concat()).unwrap()));
    }
}
