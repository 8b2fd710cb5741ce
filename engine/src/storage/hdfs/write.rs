//! A new HDFS file: written under a hidden name, and renamed when whole.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use hdfs_native::file::FileWriter;
use hdfs_native::{HdfsError, WriteOptions};
use pipemill_codecs::Bytes;

use super::error::Answer;
use super::{Hdfs, key_of};
use crate::output::claim::SUFFIX;
use crate::storage::traffic::wait;
use crate::storage::{Draft, Entry, Traffic, unique_beside};

pub struct HiddenFile {
    writer: FileWriter,
    key: String,
    hidden: HiddenName,
    traffic: Traffic,
}

/// Dropping it removes whatever has the name.
struct HiddenName {
    store: Arc<Hdfs>,
    key: String,
    is_gone: bool,
}

impl HiddenFile {
    pub fn new(
        store: Arc<Hdfs>,
        path: &Path,
        model: Option<&Entry>,
        traffic: &Traffic,
    ) -> io::Result<Self> {
        let (key, hidden_key) = (key_of(path)?, key_of(&unique_beside(path, SUFFIX))?);
        let model = model.filter(|model| model.mode().is_some());
        // A staging folder that has been swept away must not come back with some of its parts.
        let options = WriteOptions::default()
            .create_parent(false)
            .permission(model.map_or(0o666, |_| 0o600));
        // Not cut short by a stop, which would leave a file that nobody knows of.
        let writer = wait(store.client.create(&hidden_key, options).answer())?;
        store.tidier.take_heart();
        let hidden = HiddenName {
            store,
            key: hidden_key,
            is_gone: false,
        };
        if let Some(model) = model {
            traffic.wait(hidden.store.copy_access(model, &hidden.key, 0))?;
        }
        Ok(Self {
            writer,
            key,
            hidden,
            traffic: traffic.clone(),
        })
    }
}

impl Draft for HiddenFile {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.traffic
            .wait(self.writer.write_bytes(piece).answer())
            .map(drop)
    }

    fn finish(&mut self, is_synced: bool) -> io::Result<()> {
        let finish = async {
            if is_synced {
                match self.writer.hsync().await {
                    // Erasure-coded files cannot be synced.
                    Err(HdfsError::UnsupportedFeature(_)) => {}
                    synced => synced?,
                }
            }
            self.writer.close().await
        };
        self.traffic.wait(finish.answer())
    }

    fn take_times(&mut self, model: &Entry) -> io::Result<()> {
        let age = model.modified.duration_since(SystemTime::UNIX_EPOCH);
        let modified_ms = age.unwrap_or_default().as_millis() as u64;
        // Java's -1 leaves the time of access, which a cluster may refuse to keep.
        let set = self
            .hidden
            .store
            .client
            .set_times(&self.hidden.key, modified_ms, u64::MAX);
        self.traffic.wait(set.answer())
    }

    fn publish(mut self: Box<Self>, may_replace: bool) -> io::Result<()> {
        let hidden = &mut self.hidden;
        wait(
            hidden
                .store
                .client
                .rename(&hidden.key, &self.key, may_replace)
                .answer(),
        )?;
        hidden.is_gone = true;
        Ok(())
    }
}

impl Drop for HiddenName {
    fn drop(&mut self) {
        if !self.is_gone {
            let delete = self.store.client.delete(&self.key, false).answer();
            self.store.tidier.tidy(async { delete.await.map(drop) });
        }
    }
}
