//! Records with their keys found: the one form in which batches, blocks and merges hold them.

use std::ops::Range;

/// Where a record ends, and where its key starts and ends, as native 32-bit numbers.
type Row = [u8; 12];

/// What a record costs while it is sorted: its row, its partition and two entries.
const ROW_COST_BYTES: usize = size_of::<Row>() + 4 + 16;

#[inline]
fn pack(numbers: [u32; 3]) -> Row {
    let mut row = Row::default();
    row.copy_from_slice(numbers.map(u32::to_ne_bytes).as_flattened());
    row
}

#[inline]
fn unpack(row: &Row) -> [u32; 3] {
    std::array::from_fn(|column| u32::from_ne_bytes(row.as_chunks().0[column]))
}

/// Records that lie end to end, and their index.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    records: &'a [u8],
    /// The records again, where keys are parts of them.
    pub(super) keys: &'a [u8],
    has_keys_apart: bool,
    rows: &'a [Row],
    /// Empty where there is one partition.
    partitions: &'a [[u8; 4]],
}

impl<'a> Table<'a> {
    /// Keys that lie apart from their records are never empty, so no keys means none apart.
    fn new(records: &'a [u8], keys: &'a [u8], rows: &'a [Row], partitions: &'a [[u8; 4]]) -> Self {
        Self {
            records,
            keys: if keys.is_empty() { records } else { keys },
            has_keys_apart: !keys.is_empty(),
            rows,
            partitions,
        }
    }

    /// The table in a block that [`Index::seal`] ended.
    pub(super) fn of_block(block: &'a [u8]) -> Self {
        let (rest, lengths) = block.split_last_chunk().expect("a block has a trailer");
        let [record_bytes, key_bytes, row_bytes] = unpack(lengths).map(|length| length as usize);
        let (records, rest) = rest.split_at(record_bytes);
        let (keys, rest) = rest.split_at(key_bytes);
        let (rows, partitions) = rest.split_at(row_bytes);
        Self::new(records, keys, rows.as_chunks().0, partitions.as_chunks().0)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn has_partitions(&self) -> bool {
        !self.partitions.is_empty()
    }

    #[inline]
    pub(super) fn partition(&self, row: usize) -> u32 {
        self.partitions
            .get(row)
            .map_or(0, |it| u32::from_ne_bytes(*it))
    }

    /// Where the key of `row` lies in `keys`.
    #[inline]
    pub(super) fn key_range(&self, row: usize) -> Range<usize> {
        let [_, start, end] = unpack(&self.rows[row]);
        start as usize..end as usize
    }

    #[inline]
    pub(super) fn key(&self, row: usize) -> &'a [u8] {
        &self.keys[self.key_range(row)]
    }

    /// What `row` is ordered by.
    #[inline]
    pub(super) fn rank(&self, row: usize) -> (u32, &'a [u8]) {
        (self.partition(row), self.key(row))
    }

    /// Where the record of `row` starts, or for one past the last row where that ends.
    #[inline]
    fn start(&self, row: usize) -> usize {
        let before = row.checked_sub(1);
        before.map_or(0, |before| unpack(&self.rows[before])[0] as usize)
    }

    #[inline]
    pub(super) fn records(&self, rows: Range<usize>) -> &'a [u8] {
        &self.records[self.start(rows.start)..self.start(rows.end)]
    }

    /// About how much of a block `row` takes.
    #[inline]
    pub(super) fn stored_bytes(&self, row: usize) -> usize {
        let key_bytes = self.key_range(row).len() * usize::from(self.has_keys_apart);
        self.start(row + 1) - self.start(row) + key_bytes + size_of::<Row>()
    }

    /// The rows that `order` names, each fetched into the cache ahead of its turn.
    #[inline]
    pub(super) fn visit<'t>(&'t self, order: &'t [u64]) -> impl Iterator<Item = usize> + 't {
        const AHEAD: usize = 12;
        order.iter().enumerate().map(move |(turn, row)| {
            if let Some(&[soon, .., later]) = order.get(turn + AHEAD..=turn + 2 * AHEAD) {
                prefetch(&self.rows[(later as usize).saturating_sub(1)]);
                prefetch(&self.rows[later as usize][size_of::<Row>() - 1..]);
                let record = self.records(soon as usize..soon as usize + 1);
                for offset in [0, record.len() / 2, record.len() - 1] {
                    prefetch(&record[offset..]);
                }
                if self.has_keys_apart {
                    prefetch(self.key(soon as usize));
                }
            }
            *row as usize
        })
    }
}

/// Hints that the start of `bytes` is about to be read.
#[inline]
fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch neither faults nor changes memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch(bytes.as_ptr().cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(bytes.first().copied());
}

/// The growing index of records that are kept elsewhere. No record is empty.
#[derive(Default)]
pub(crate) struct Index {
    /// Keys that lie apart from their records, end to end: all the table's, or none.
    pub(super) keys: Vec<u8>,
    rows: Vec<Row>,
    partitions: Vec<[u8; 4]>,
    record_bytes: usize,
}

impl Index {
    pub fn clear(&mut self) {
        self.keys.clear();
        self.rows.clear();
        self.partitions.clear();
        self.record_bytes = 0;
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The length of the records so far.
    #[inline]
    pub fn record_bytes(&self) -> usize {
        self.record_bytes
    }

    /// The memory that sorting takes, beside the records.
    #[inline]
    pub fn cost_bytes(&self) -> usize {
        self.keys.len() + self.rows.len() * ROW_COST_BYTES
    }

    /// Adds the next record, whose key is at `key` in all the records or in the keys apart. All
    /// rows have a partition, or none.
    #[inline]
    pub fn push(&mut self, record_bytes: usize, key: Range<usize>, partition: Option<u32>) {
        self.record_bytes += record_bytes;
        let row = [self.record_bytes, key.start, key.end].map(|offset| offset as u32);
        self.rows.push(pack(row));
        if let Some(partition) = partition {
            self.partitions.push(partition.to_ne_bytes());
        }
    }

    /// Adds some `rows` of `table`, at least one, and appends their records to `records`.
    #[inline]
    pub(super) fn copy(&mut self, table: &Table<'_>, rows: Range<usize>, records: &mut Vec<u8>) {
        let copied = table.records(rows.clone());
        records.extend_from_slice(copied);
        let shift = self.record_bytes.wrapping_sub(table.start(rows.start));
        self.record_bytes += copied.len();
        let mut key_shift = shift;
        if table.has_keys_apart {
            let keys = table.key_range(rows.start).start..table.key_range(rows.end - 1).end;
            key_shift = self.keys.len().wrapping_sub(keys.start);
            self.keys.extend_from_slice(&table.keys[keys]);
        }
        if table.has_partitions() {
            self.partitions
                .extend_from_slice(&table.partitions[rows.clone()]);
        }
        let shifts = [shift, key_shift, key_shift].map(|shift| shift as u32);
        self.rows.extend(table.rows[rows].iter().map(|row| {
            let row = unpack(row);
            pack(std::array::from_fn(|column| {
                row[column].wrapping_add(shifts[column])
            }))
        }));
    }

    /// The table of `records`, which start with the first that was added.
    pub fn over<'a>(&'a self, records: &'a [u8]) -> Table<'a> {
        Table::new(records, &self.keys, &self.rows, &self.partitions)
    }

    /// Makes a block of the records that `bytes` ends with, and starts afresh.
    pub(super) fn seal(&mut self, bytes: &mut Vec<u8>) {
        let rows = self.rows.as_flattened();
        let lengths = [self.record_bytes, self.keys.len(), rows.len()].map(|length| length as u32);
        for part in [
            &self.keys,
            rows,
            self.partitions.as_flattened(),
            &pack(lengths),
        ] {
            bytes.extend_from_slice(part);
        }
        self.clear();
    }
}
