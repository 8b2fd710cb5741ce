//! The library as a contender: a closure prints each line's first word, from `in` to `out`.

use pipemill_engine::{Control, Input, Job, Result};

fn main() -> Result<()> {
    let job = Job::new([Input::at("in")?]).map_lines(|line, output| {
        output.extend(line.split(|byte| *byte == b' ').next().unwrap_or(line));
        output.push(b'\n');
        Ok(())
    });
    job.to_file("out").run(&Control::default())
}
