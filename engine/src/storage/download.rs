//! Reading a remote file, several ranges at once.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, Source};

use super::traffic::{Room, Running};
use super::{Entry, Traffic, connect, named};
use crate::error::Result;

/// More connections than this add little to one stream.
const AHEAD_MAX: usize = 12;

pub(super) type Packets = BoxStream<'static, io::Result<Bytes>>;

/// One version of a file.
pub(super) trait Ranges: Send + Sync {
    /// The bytes of `range`, which is not empty and lies within the file as it was listed.
    fn read(&self, range: Range<u64>) -> BoxFuture<'_, io::Result<Packets>>;
}

pub(super) fn changed() -> io::Error {
    io::Error::other("the file changed after it was listed")
}

/// A remote file as it was when listed. Reading it fails if it has changed since.
#[derive(Clone)]
pub(crate) struct RemoteFile {
    pub entry: Arc<Entry>,
    ranges: Arc<dyn Ranges>,
}

impl RemoteFile {
    /// Asks nothing of the store yet.
    pub fn open(entry: &Arc<Entry>) -> Result<Self> {
        let ranges = connect::store_of(&entry.path)?.open(entry);
        Ok(Self {
            ranges: named(ranges, "open", &entry.path)?,
            entry: Arc::clone(entry),
        })
    }

    /// The part of `range` that lies within the file.
    pub fn download(&self, range: Range<u64>, traffic: &Traffic) -> Download {
        Download {
            file: self.clone(),
            traffic: traffic.clone(),
            unasked: range.start..range.end.min(self.entry.size_bytes),
            taken_bytes: 0,
            ahead: VecDeque::new(),
            arrived: VecDeque::new(),
            room: None,
        }
    }
}

/// A range of a remote file, as a stream. Its first piece is a whole buffer, if there is that much.
pub(crate) struct Download {
    file: RemoteFile,
    traffic: Traffic,
    unasked: Range<u64>,
    taken_bytes: u64,
    ahead: VecDeque<(Running<VecDeque<Bytes>>, Option<Room>)>,
    arrived: VecDeque<Bytes>,
    /// What `arrived` takes up.
    room: Option<Room>,
}

impl Download {
    /// Many readers want only a line or two, so requests grow in size and number as bytes are taken.
    fn ask_ahead(&mut self) -> io::Result<()> {
        let taken_count = self.taken_bytes / BUFFER_BYTES as u64;
        let wanted_bytes =
            (2 * self.taken_bytes).clamp(BUFFER_BYTES as u64, self.traffic.request_bytes);
        while !self.unasked.is_empty()
            && self.ahead.len() < AHEAD_MAX.min(1 + 2 * taken_count as usize)
        {
            let start = self.unasked.start;
            // A range that straddles the parts in which an object was uploaded costs the server both.
            let skew_bytes = if self.taken_bytes > 0 {
                start % wanted_bytes
            } else {
                0
            };
            let end = self.unasked.end.min(start + wanted_bytes - skew_bytes);
            let has_own = self.ahead.iter().any(|(_, room)| room.is_none());
            let room = match has_own.then(|| self.traffic.room_for(end - start)) {
                Some(None) => break,
                room => room.flatten(),
            };
            let request = fetch(Arc::clone(&self.file.ranges), start..end);
            self.ahead.push_back((Running::start(request)?, room));
            self.unasked.start = end;
        }
        Ok(())
    }

    fn next_piece(&mut self) -> io::Result<Option<Bytes>> {
        if self.arrived.is_empty() {
            self.room = None;
            self.ask_ahead()?;
            if let Some((request, room)) = self.ahead.pop_front() {
                self.arrived = self.traffic.wait(request.result())?;
                self.room = room;
            }
        }
        let piece = self.arrived.pop_front();
        self.taken_bytes += piece.as_ref().map_or(0, Bytes::len) as u64;
        Ok(piece)
    }
}

impl Source for Download {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let piece = self.next_piece();
        Ok(named(piece, "read", &self.file.entry.path)?)
    }
}

async fn fetch(ranges: Arc<dyn Ranges>, range: Range<u64>) -> io::Result<VecDeque<Bytes>> {
    let mut missing_bytes = (range.end - range.start) as usize;
    let mut packets = ranges.read(range).await?;
    let (mut pieces, mut buffer) = (VecDeque::new(), Buffer::new());
    while let Some(mut packet) = packets.try_next().await? {
        missing_bytes = missing_bytes
            .checked_sub(packet.len())
            .ok_or_else(changed)?;
        while !packet.is_empty() {
            if buffer.len() == BUFFER_BYTES {
                pieces.push_back(std::mem::take(&mut buffer).freeze());
            }
            let length = packet.len().min(BUFFER_BYTES - buffer.len());
            buffer.extend_from_slice(&packet.split_to(length));
        }
    }
    if missing_bytes > 0 {
        let cause = "the store sent less than the file holds";
        return Err(io::Error::new(ErrorKind::UnexpectedEof, cause));
    }
    pieces.push_back(buffer.freeze());
    Ok(pieces)
}
