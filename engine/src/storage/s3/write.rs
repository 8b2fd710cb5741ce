//! A new object. A small one is one request; any other is sent in parts, several at once, which
//! nobody sees until the upload is completed.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use futures::TryFutureExt;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{MultipartId, ObjectStore, PutMode, PutPayload};
use pipemill_codecs::Bytes;

use super::Bucket;
use super::error::{plain, status_of};
use crate::storage::traffic::{Running, wait};
use crate::storage::{Draft, Traffic};

/// S3's limits.
const PART_BYTES_MIN: u64 = 5 << 20;
const PARTS_MAX: usize = 10_000;

/// Parts grow by this much each after the first `EVEN_PARTS`, so that a terabyte fits in
/// `PARTS_MAX` while a small object takes little memory.
const GROWTH_BYTES: u64 = 32 << 10;
const EVEN_PARTS: usize = 2_000;

const SENDING_MAX: usize = 8;

pub struct NewObject {
    bucket: Arc<Bucket>,
    key: Key,
    traffic: Traffic,
    /// Set from the first part until the upload is completed.
    id: Option<MultipartId>,
    sent: Vec<PartId>,
    sending: VecDeque<Running<PartId>>,
    unsent: Vec<Bytes>,
    unsent_bytes: u64,
}

impl NewObject {
    pub fn new(bucket: Arc<Bucket>, key: Key, traffic: &Traffic) -> Self {
        Self {
            bucket,
            key,
            traffic: traffic.clone(),
            id: None,
            sent: Vec::new(),
            sending: VecDeque::new(),
            unsent: Vec::new(),
            unsent_bytes: 0,
        }
    }

    fn part_count(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn part_bytes(&self) -> u64 {
        let growth_bytes = self.part_count().saturating_sub(EVEN_PARTS) as u64 * GROWTH_BYTES;
        self.traffic.request_bytes.max(PART_BYTES_MIN) + growth_bytes
    }

    fn take_unsent(&mut self) -> PutPayload {
        self.unsent_bytes = 0;
        self.unsent.drain(..).collect()
    }

    /// False if no part was under way.
    fn await_oldest(&mut self) -> io::Result<bool> {
        let Some(oldest) = self.sending.pop_front() else {
            return Ok(false);
        };
        self.sent.push(self.traffic.wait(oldest.result())?);
        Ok(true)
    }

    fn send_part(&mut self) -> io::Result<()> {
        let index = self.part_count();
        if index == PARTS_MAX {
            return Err(io::Error::other(
                "an object can hold 1 TB at most; write a folder of parts",
            ));
        }
        let (bucket, key) = (Arc::clone(&self.bucket), self.key.clone());
        if self.id.is_none() {
            // Not cut short by a stop, which would leave an upload that nobody knows of.
            self.id = Some(wait(bucket.client.create_multipart(&key).map_err(plain))?);
            bucket.tidier.take_heart();
        }
        if self.sending.len() == SENDING_MAX {
            self.await_oldest()?;
        }
        let mut room = self.traffic.room_for(self.unsent_bytes);
        while room.is_none() && self.await_oldest()? {
            room = self.traffic.room_for(self.unsent_bytes);
        }
        let (has_room, id, part) = (
            room.is_some(),
            self.id.clone().unwrap_or_default(),
            self.take_unsent(),
        );
        self.sending.push_back(Running::start(async move {
            let _room = room;
            bucket
                .client
                .put_part(&key, &id, index, part)
                .await
                .map_err(plain)
        })?);
        if !has_room {
            self.await_oldest()?;
        }
        Ok(())
    }

    fn send_all(&mut self) -> io::Result<()> {
        if self.unsent_bytes > 0 || self.id.is_none() {
            self.send_part()?;
        }
        while self.await_oldest()? {}
        Ok(())
    }
}

impl Draft for NewObject {
    /// Parts are cut to one size, which some servers insist on.
    fn push(&mut self, mut piece: Bytes) -> io::Result<()> {
        while !piece.is_empty() {
            let length = (self.part_bytes() - self.unsent_bytes).min(piece.len() as u64);
            self.unsent.push(piece.split_to(length as usize));
            self.unsent_bytes += length;
            if self.unsent_bytes == self.part_bytes() {
                self.send_part()?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: bool) -> io::Result<()> {
        match self.id {
            Some(_) => self.send_all(),
            None => Ok(()),
        }
    }

    fn park(&mut self) -> io::Result<()> {
        self.send_all()
    }

    fn publish(mut self: Box<Self>, may_replace: bool) -> io::Result<()> {
        let (whole, parts) = (self.take_unsent(), std::mem::take(&mut self.sent));
        let (bucket, key) = (&self.bucket, &self.key);
        wait(async {
            let Some(id) = &self.id else {
                let mode = if may_replace {
                    PutMode::Overwrite
                } else {
                    PutMode::Create
                };
                return bucket
                    .client
                    .put_opts(key, whole, mode.into())
                    .await
                    .map_err(plain);
            };
            let client = match may_replace {
                true => &bucket.client,
                // Not every server heeds the condition.
                false if bucket.head(key).await?.is_some() => {
                    return Err(ErrorKind::AlreadyExists.into());
                }
                false => bucket.creator().await?,
            };
            let completed = client.complete_multipart(key, id, parts).await;
            completed.map_err(|error| match status_of(&error) {
                Some(412) => ErrorKind::AlreadyExists.into(),
                _ => plain(error),
            })
        })?;
        self.id = None;
        Ok(())
    }
}

impl Drop for NewObject {
    fn drop(&mut self) {
        // A part that arrives after the abort may be kept, and paid for.
        self.sending.clear();
        if let Some(id) = &self.id {
            let abort = self.bucket.client.abort_multipart(&self.key, id);
            self.bucket.tidier.tidy(abort.map_err(plain));
        }
    }
}
