//! The last round: sorted partial results are folded into one record for each key.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use pipemill_codecs::{Buffer, Bytes, Source};

use super::double::format_double;
use super::function::{Function, State};
use super::{Aggregate, quote};
use crate::control::Counter;
use crate::error::{Error, Result};
use crate::sort::{Frame, Splitter};

pub(crate) struct Results<'a, S> {
    aggregate: &'a Aggregate,
    splitter: Splitter,
    partials: S,
    group: Option<Group>,
    /// The last result. It is kept for its memory, as a group's keys are.
    value: Vec<u8>,
    group_count: Arc<Counter>,
}

/// One key's partial results so far.
struct Group {
    key: Vec<u8>,
    function: Function,
    /// The sort key of the last, which tells its item from others, and that item's state.
    sort_key: Vec<u8>,
    state: State<Vec<u8>>,
    /// For a histogram, how many earlier items have each total.
    totals: BTreeMap<i64, u64>,
    item_count: u64,
}

impl<'a, S> Results<'a, S> {
    pub fn new(
        aggregate: &'a Aggregate,
        splitter: Splitter,
        partials: S,
        group_count: Arc<Counter>,
    ) -> Self {
        Self {
            aggregate,
            splitter,
            partials,
            group: None,
            value: Vec::new(),
            group_count,
        }
    }

    fn add(&mut self, partial: Frame<'_>, output: &mut Vec<u8>) -> Result<()> {
        let (Frame { key, value, .. }, _) = Frame::read(partial.value).expect("it holds a frame");
        if let Some(group) = self.group.as_mut().filter(|group| group.key == key) {
            let state = group.function.restore(value);
            if group.sort_key == partial.key {
                group.function.fold(&mut group.state, state);
            } else {
                group.end_item(self.aggregate)?;
                partial.key.clone_into(&mut group.sort_key);
                group.state = state.into_owned();
            }
            return Ok(());
        }
        let ended = self.end_group(output)?;
        let (mut own_key, mut sort_key) = ended.map(|it| (it.key, it.sort_key)).unwrap_or_default();
        key.clone_into(&mut own_key);
        partial.key.clone_into(&mut sort_key);
        let (function, _) = Function::of_key(key).expect("the first round read it");
        self.group = Some(Group {
            key: own_key,
            function,
            sort_key,
            state: function.restore(value).into_owned(),
            totals: BTreeMap::new(),
            item_count: 0,
        });
        Ok(())
    }

    /// Writes the result of the group in hand, and returns that group.
    fn end_group(&mut self, output: &mut Vec<u8>) -> Result<Option<Group>> {
        let Some(mut group) = self.group.take() else {
            return Ok(None);
        };
        group.end_item(self.aggregate)?;
        let value = &mut self.value;
        group.result(self.aggregate, value)?;
        let (_, id) = Function::of_key(&group.key).expect("the first round read it");
        match self.splitter {
            Splitter::Frames => Frame {
                key: id,
                value,
                flag: 1,
            }
            .write(output),
            Splitter::Lines { terminator } => {
                for part in [id, &[self.aggregate.separator], value, &[terminator]] {
                    output.extend_from_slice(part);
                }
            }
        }
        self.group_count.add(1);
        Ok(Some(group))
    }
}

impl<S: Source> Source for Results<'_, S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let mut output = Buffer::new();
        while output.is_empty() {
            let Some(piece) = self.partials.pull()? else {
                self.end_group(&mut output)?;
                break;
            };
            Frame::all(&piece).try_for_each(|partial| self.add(partial, &mut output))?;
        }
        output.freeze().pull()
    }
}

impl Group {
    fn end_item(&mut self, aggregate: &Aggregate) -> Result<()> {
        self.item_count += 1;
        if let (Function::Histogram, State::Long(total)) = (self.function, &self.state) {
            *self
                .totals
                .entry(self.narrow(*total, aggregate)?)
                .or_default() += 1;
        }
        Ok(())
    }

    fn narrow(&self, sum: i128, aggregate: &Aggregate) -> Result<i64> {
        if aggregate.wraps_sums {
            return Ok(sum as i64);
        }
        sum.try_into().map_err(|_| {
            let key = quote(&self.key);
            Error::Invalid(format!(
                "the sum for {key} is {sum}, which overflows 64 bits"
            ))
        })
    }

    /// Replaces `value` with the result.
    fn result(&self, aggregate: &Aggregate, value: &mut Vec<u8>) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let text: &str = match (self.function, &self.state) {
            (Function::Histogram, _) => &self.histogram(aggregate)?,
            (Function::UniqueCount, _) => {
                let count_max = aggregate.unique_values_max.map(|max| max.saturating_add(1));
                digits.format(self.item_count.min(count_max.unwrap_or(u64::MAX)))
            }
            (_, State::Long(number)) => digits.format(self.narrow(*number, aggregate)?),
            (_, State::Double(sum, lost)) => {
                let is_restored = lost.is_finite() && !aggregate.wraps_sums;
                // Adding even zero turns -0.0 into the 0.0 that a sum starts from.
                &format_double(0.0 + sum + if is_restored { *lost } else { 0.0 })
            }
            (_, State::Text(text)) => {
                value.clone_from(text);
                return Ok(());
            }
        };
        text.as_bytes().clone_into(value);
        Ok(())
    }

    /// The count, least, upper median, greatest, mean and standard deviation of the items' totals.
    fn histogram(&self, aggregate: &Aggregate) -> Result<String> {
        let count = self.item_count;
        let totals = || {
            let repeat =
                |(total, count): (&i64, &u64)| std::iter::repeat_n(*total, *count as usize);
            self.totals.iter().flat_map(repeat)
        };
        let [least, median, greatest] = [0, count / 2, count - 1]
            .map(|rank| totals().nth(rank as usize).expect("every item has a total"));
        let mean = self.narrow(totals().map(i128::from).sum(), aggregate)? as f64 / count as f64;
        let squares: f64 = totals().map(|total| (total as f64 - mean).powi(2)).sum();
        let [mean, deviation] = [mean, (squares / count as f64).sqrt()].map(format_double);
        Ok(format!(
            "{count}\t{least}\t{median}\t{greatest}\t{mean}\t{deviation}"
        ))
    }
}
