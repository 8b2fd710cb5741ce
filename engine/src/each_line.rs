//! A step that is a Rust closure.

use std::error::Error as StdError;

use pipemill_codecs::{BUFFER_BYTES, Buffer, Sink, Source};

use crate::error::Result;
use crate::feed::Feed;
use crate::process::ProgramFailure;
use crate::step::{Step, Task};

/// What a closure returns for a line. An error fails the attempt as a program's exit status would,
/// so retries and the search for bad lines apply.
pub type LineResult = Result<(), Box<dyn StdError + Send + Sync>>;

/// Calls a closure on each line, from many threads at once. The closure gets the line without its
/// terminator, and appends its output, terminators included.
pub struct EachLine<F> {
    terminator: u8,
    work: F,
}

impl<F: Fn(&[u8], &mut Vec<u8>) -> LineResult + Send + Sync> EachLine<F> {
    /// For lines that end in `terminator`.
    pub fn new(terminator: u8, work: F) -> Self {
        Self { terminator, work }
    }
}

impl<F: Fn(&[u8], &mut Vec<u8>) -> LineResult + Send + Sync> Step for EachLine<F> {
    fn run(&self, task: &Task<'_>, mut feed: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        let mut printed = Buffer::new();
        let mut take = |line: &[u8]| -> Result<()> {
            (self.work)(line, &mut printed).map_err(|error| {
                let mut failure = ProgramFailure::new(task, std::any::type_name::<F>());
                failure.cause = format!("failed ({error})");
                failure
            })?;
            // Short of full, so that the buffer seldom has to grow.
            if printed.len() >= BUFFER_BYTES / 8 * 7 {
                output.push(std::mem::take(&mut printed).freeze())?;
            }
            Ok(())
        };
        let mut unfinished = Vec::new();
        while let Some(piece) = feed.pull()? {
            let mut start = 0;
            for end in memchr::memchr_iter(self.terminator, &piece) {
                if unfinished.is_empty() {
                    take(&piece[start..end])?;
                } else {
                    unfinished.extend_from_slice(&piece[start..end]);
                    take(&unfinished)?;
                    unfinished.clear();
                }
                start = end + 1;
            }
            unfinished.extend_from_slice(&piece[start..]);
        }
        if !unfinished.is_empty() {
            take(&unfinished)?;
        }
        Ok(output.push(printed.freeze())?)
    }
}

#[cfg(test)]
mod tests {
    use crate::{BadLines, Control, Input, Job};

    #[test]
    fn a_closure_sees_whole_lines_and_its_errors_mark_bad_ones() {
        let dir = tempfile::tempdir().unwrap();
        let [input, output, bad] = ["in", "out", "bad"].map(|name| dir.path().join(name));
        let numbers: String = (0..900_000).map(|number| format!("{number}\n")).collect();
        std::fs::write(&input, numbers + "x\n7").unwrap();
        let mut job = Job::new([Input::at(&input).unwrap()])
            .to_file(&output)
            .map_lines(|line, out| {
                let number: u32 = str::from_utf8(line)?.parse()?;
                out.extend(format!("{}\n", number * 2).bytes());
                Ok(())
            });
        let error = job.run(&Control::default()).unwrap_err();
        assert!(error.to_string().contains("invalid digit"), "{error}");

        job.bad_lines = Some(BadLines::Skip {
            path: bad.clone(),
            count_max: 1,
        });
        job.run(&Control::default()).unwrap();
        let doubled: String = (0..900_000)
            .chain([7])
            .map(|number| format!("{}\n", number * 2))
            .collect();
        assert!(std::fs::read_to_string(output).unwrap() == doubled);
        assert!(
            std::fs::read_to_string(bad)
                .unwrap()
                .ends_with("\t900001\t6188890\tx\n")
        );
    }
}
