//! Ranges of one HDFS file.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use hdfs_native::file::FileReader;
use tokio::sync::OnceCell;

use super::error::{Answer, of_reading};
use super::{Hdfs, key_of, time_of};
use crate::storage::download::{Packets, changed};
use crate::storage::{Entry, Ranges};

pub struct ListedFile {
    store: Arc<Hdfs>,
    key: String,
    modified: SystemTime,
    reader: OnceCell<FileReader>,
}

impl ListedFile {
    pub fn new(store: Arc<Hdfs>, file: &Entry) -> io::Result<Self> {
        Ok(Self {
            store,
            key: key_of(&file.path)?,
            modified: file.modified,
            reader: OnceCell::new(),
        })
    }

    /// In this order, the blocks are those of the file that was listed.
    async fn open(&self) -> io::Result<FileReader> {
        let client = &self.store.client;
        let reader = client.read(&self.key).answer().await?;
        let now = client.get_file_info(&self.key).answer().await?;
        let is_same = time_of(now.modification_time) == self.modified;
        is_same.then_some(reader).ok_or_else(changed)
    }
}

impl Ranges for ListedFile {
    fn read(&self, range: Range<u64>) -> BoxFuture<'_, io::Result<Packets>> {
        Box::pin(async move {
            let reader = self.reader.get_or_try_init(|| self.open()).await?;
            let (start, end) = (range.start as usize, range.end as usize);
            // The library would panic.
            if end > reader.file_length() {
                return Err(changed());
            }
            let started = Instant::now();
            Ok(reader
                .read_range_stream(start, end - start)
                .map_err(move |error| of_reading(error, started.elapsed()))
                .boxed())
        })
    }
}
