//! The options of `pipemill run` that sort and reduce.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgGroup, Args};
use pipemill_engine::{
    Aggregate, Combine, Error, KeyFields, KeyOrder, KeySpec, Partitioner, Reduce, Result, Shell,
};

const AGGREGATE: &str = "aggregate";

#[derive(Args)]
#[command(next_help_heading = "Sorting and reducing")]
#[command(group(ArgGroup::new("sorting").args(["reduce", "sort"]).multiple(true)))]
pub struct SortOptions {
    /// The reducer, as bash text, which reads sorted lines; or `aggregate` for the built-in sums and counts
    #[arg(short, long, visible_alias = "reducer", value_name = "REDUCE")]
    reduce: Option<OsString>,

    /// Sort, with no reducer; lines with equal keys keep their order
    #[arg(long)]
    sort: bool,

    /// A key as in sort(1), with the flags n and r, such as 2,2nr; may be repeated [default: 1,1]
    #[arg(short, long, value_name = "SPEC", requires = "sorting")]
    key: Vec<KeySpec>,

    /// sort(1)'s -n, which is refused with advice
    #[arg(short, hide = true)]
    numeric: bool,

    /// The byte between fields [default: TAB]
    #[arg(short = 't', long, value_name = "BYTE", requires = "sorting")]
    #[arg(value_parser = OsStringValueParser::new().try_map(parse_separator))]
    field_separator: Option<u8>,

    /// Shrinks each mapper's sorted output before the reducer gets it, as bash text
    #[arg(long, value_name = "CMD", requires = "sorting")]
    combiner: Option<OsString>,

    /// How many partitions to sort and reduce apart, at most 100000 [default: 1]
    #[arg(long, value_name = "N", requires = "sorting")]
    partitions: Option<usize>,

    /// The fields that choose a line's partition, written as for -k [default: the sort key]
    #[arg(long, value_name = "SPEC", requires = "sorting")]
    partition_key: Vec<KeySpec>,
}

fn parse_separator(text: OsString) -> Result<u8, &'static str> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        br"\t" => Ok(b'\t'),
        br"\0" => Ok(0),
        _ => Err(r"expected one byte, \t or \0"),
    }
}

impl SortOptions {
    /// The reduce phase, if one is asked for. `shell` makes a step of a command.
    pub fn reduce(&self, shell: impl Fn(&OsString) -> Result<Shell>) -> Result<Option<Reduce>> {
        if self.numeric {
            let advice = "there is no -n: give n with a key, as in -k1,1n or -k2,2nr";
            return Err(Error::Invalid(advice.into()));
        }
        if self.reduce.is_none() && !self.sort {
            return Ok(None);
        }
        let separator = self.field_separator.unwrap_or(b'\t');
        let mut reduce = Reduce {
            partition_count: self.partitions.unwrap_or(1),
            ..Reduce::default()
        };
        if self
            .reduce
            .as_ref()
            .is_some_and(|command| command == AGGREGATE)
        {
            self.check_aggregate()?;
            reduce.order = KeyOrder::Bytes;
            reduce.combine = Some(Combine::Aggregate(Aggregate {
                separator,
                ..Aggregate::default()
            }));
            return Ok(Some(reduce));
        }
        reduce.order = KeyOrder::Fields(KeyFields::sort(&self.key, separator));
        if !self.partition_key.is_empty() {
            reduce.partitioner =
                Partitioner::Fields(KeyFields::sort(&self.partition_key, separator));
        }
        if let Some(command) = &self.reduce {
            reduce.step = Arc::new(shell(command)?);
        }
        if let Some(command) = &self.combiner {
            if command == AGGREGATE {
                return Err(Error::Invalid(
                    "aggregate is a reducer: use -r aggregate".into(),
                ));
            }
            reduce.combine = Some(Combine::Task(Arc::new(shell(command)?)));
        }
        Ok(Some(reduce))
    }

    fn check_aggregate(&self) -> Result<()> {
        let is_first_field = |keys: &[KeySpec]| keys.iter().all(|key| *key == KeySpec::FIRST_FIELD);
        let problem = if self
            .combiner
            .as_ref()
            .is_some_and(|command| command != AGGREGATE)
        {
            "-r aggregate is its own combiner, and takes no other"
        } else if !is_first_field(&self.key) || !is_first_field(&self.partition_key) {
            "-r aggregate sorts and partitions by the first field, and takes no other key"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem.into()))
    }
}
