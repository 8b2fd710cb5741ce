//! What an attempt that succeeded hands to Hadoop as its output: a line of JSON. A map task's goes
//! through the shuffle, if there is one, and the first reducer passes it on.

use std::path::Path;

use pipemill_engine::hadoop::Totals;
use pipemill_engine::{Cancel, Counter, Counters, Error, Input, Result, storage};
use serde::{Deserialize, Serialize};

use super::{from_json, to_json};

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// Its id, which is also the name of its folder.
    pub attempt: String,
    /// Whether it reduced, and the number of its share or partition. Hadoop numbers map tasks in an
    /// order of its own.
    pub place: (bool, usize),
    pub warnings: Vec<String>,
    /// The inputs that it did not encode after all.
    pub left_inputs: Vec<usize>,
    /// A streaming job's counters.
    pub totals: Vec<(u64, Vec<u8>)>,
    pub amounts: Vec<u64>,
}

/// The counters that add up over tasks. Output is counted as it is published.
pub fn summed(counters: &Counters) -> [&Counter; 8] {
    [
        &counters.input_bytes,
        &counters.spilled_bytes,
        &counters.map_tasks,
        &counters.reduce_tasks,
        &counters.combine_input_records,
        &counters.combine_output_records,
        &counters.reduce_input_records,
        &counters.reduce_input_groups,
    ]
}

impl Receipt {
    pub fn line(&self) -> Vec<u8> {
        (to_json(self) + "\n").into()
    }

    /// One for each map and then each reduce, from Hadoop's output folder.
    pub fn read_all(folder: &Path, [map_count, reduce_count]: [usize; 2]) -> Result<Vec<Self>> {
        let mut receipts = Vec::<Self>::new();
        for entry in storage::list(folder)? {
            let name = entry.path.file_name().unwrap_or_default();
            if name.as_encoded_bytes().starts_with(b"part-") {
                for line in read(&entry.path)?.split_inclusive(|byte| *byte == b'\n') {
                    receipts.push(from_json(line)?);
                }
            }
        }
        receipts.sort_by_key(|it| it.place);
        let maps = (0..map_count).map(|number| (false, number));
        let reduces = (0..reduce_count).map(|number| (true, number));
        if !receipts.iter().map(|it| it.place).eq(maps.chain(reduces)) {
            return Err(Error::Invalid(
                "Hadoop says that the job succeeded, but not every task has given its result"
                    .into(),
            ));
        }
        Ok(receipts)
    }

    pub fn count(&self, counters: &Counters, totals: Option<&Totals>) -> Result<()> {
        for (counter, amount) in summed(counters).into_iter().zip(&self.amounts) {
            counter.add(*amount);
        }
        totals.map_or(Ok(()), |totals| totals.import(&self.totals))
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let (file, mut bytes) = (Input::at(path)?.open_file()?, Vec::new());
    pipemill_codecs::copy(&mut file.into_plain_source(&Cancel::default()), &mut bytes)?;
    Ok(bytes)
}
