//! Follows the links round the origin's cycle, in many places at once.
//!
//! One walker would wait for memory at every step. So stops are put at rows all over the table,
//! and each of several lanes walks from one stop to whichever comes next, leaving a mark for each
//! step. The lanes' loads overlap, and their stretches are put in order afterwards (Kärkkäinen,
//! Kempa and Puglisi, "Slashing the time for BWT inversion", 2012).

use std::hint::cold_path;
use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};

use super::links::{Links, SMALL_BLOCK_ROWS, step_of};
use crate::bzip2::arena::Arena;

/// 16 lanes were 35% slower on full blocks, and 48 no faster.
const LANES: usize = 32;
/// The marks of a lane on one page of the trail. Not a power of two, so that lanes fall in
/// different cache sets.
const ROUNDS: usize = 1024 + 32;
const PAGE_MARKS: usize = LANES * ROUNDS;
pub const STRETCH_MARKS_MAX: usize = ROUNDS;
/// The trail can be read this far past any stretch.
pub const SPARE_MARKS: usize = 32;
/// A stop's link is this plus its number. Its step has no amount.
const STOP: u32 = 0xffff << 16;
/// A plain link that no row has, as no byte occurs so often. Lanes without work spin on it.
const IDLE: u32 = 15 << 16;

/// Marks that one lane left without a break. Lanes write downwards, so these are in text order.
#[derive(Clone, Copy, Default)]
struct Stretch {
    start: u32,
    end: u32,
    /// The stretch that follows in the text.
    next: u32,
}

#[derive(Default)]
pub struct Walk {
    /// By stop: the link that it displaced.
    displaced: Vec<u32>,
    /// First the one that leaves each stop, and then those that continue on a new page.
    stretches: Vec<Stretch>,
    /// By lane: the stretch that it is writing.
    writing: [Option<u32>; LANES],
    stops_started: usize,
    stops_reached: usize,
}

impl Walk {
    /// Walks from each of `stop_rows`, of which the first is the origin. They must be distinct,
    /// fewer than 65,536, and rows that no link jumps over. Returns the trail.
    pub fn run<'a, Mark: Pod>(
        &mut self,
        links: &mut Links,
        stop_rows: &[u32],
        mut arena: Arena<'a>,
        mark: impl Fn(u32) -> Mark,
    ) -> &'a [Mark] {
        self.displaced.clear();
        for (stop, &row) in (STOP..).zip(stop_rows) {
            self.displaced
                .push(std::mem::replace(&mut links.table[row as usize], stop));
        }
        links.table[links.row_count as usize] = IDLE;
        links.amounts[step_of(IDLE)] = links.row_count.wrapping_sub(IDLE);
        self.stretches.clear();
        self.stretches.resize(stop_rows.len(), Stretch::default());
        (self.stops_started, self.stops_reached) = (0, 0);
        // No row is visited twice, each lane abandons one part of a page, and idle lanes scribble
        // on what is still unused.
        let marks = links.row_count as usize + 2 * PAGE_MARKS + SPARE_MARKS;
        let trail = arena.take(marks).expect("the arena fits any block");

        let is_cached = links.row_count as usize <= SMALL_BLOCK_ROWS;
        let mut busy_count = stop_rows
            .len()
            .min(if is_cached { LANES / 2 } else { LANES });
        let mut lanes = [IDLE; LANES];
        for (lane, link) in lanes[..busy_count].iter_mut().enumerate() {
            *link = self.start(lane, (lane + 1) * ROUNDS);
        }
        let mut page_start = 0;
        while busy_count > 0 {
            let page = trail[page_start..]
                .first_chunk_mut()
                .expect("the trail has room");
            dispatch!(Level::new(), _ => self.fill_page(links, &mut lanes, page, page_start, &mark));
            let next_page_start = page_start + busy_count * ROUNDS;
            busy_count = self.turn_page(&mut lanes, page_start, next_page_start);
            page_start = next_page_start;
        }
        trail
    }

    /// Where the trail has the marks of the origin's cycle, in text order.
    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let after = |stretch: u32| self.stretches[stretch as usize].next;
        std::iter::successors(Some(after(0)), move |&last| {
            (last != 0).then(|| after(last))
        })
        .map(|stretch| self.stretches[stretch as usize])
        .map(|stretch| stretch.start as usize..stretch.end as usize)
    }

    #[inline(always)]
    fn fill_page<Mark>(
        &mut self,
        links: &Links,
        lanes: &mut [u32; LANES],
        page: &mut [Mark; PAGE_MARKS],
        page_start: usize,
        mark: impl Fn(u32) -> Mark,
    ) {
        let (table, amounts) = (&links.table[..], &links.amounts[..]);
        let busy_count = self.writing.iter().flatten().count();
        for round in (0..ROUNDS).rev() {
            // Unrolled by hand, as the compiler leaves alone a loop with a call in it. A loop over
            // groups of eight was 18% slower.
            macro_rules! advance {
                ($($lane:literal)*) => {$(
                    let place = $lane * ROUNDS + round;
                    let mut link = lanes[$lane];
                    let amount = if let Some(&amount) = amounts.get(step_of(link)) {
                        amount
                    } else {
                        cold_path();
                        link = self.arrive($lane, link - STOP, page_start + place + 1);
                        amounts[step_of(link)]
                    };
                    page[place] = mark(link);
                    lanes[$lane] = table[link.wrapping_add(amount) as usize];
                )*};
            }
            advance!(0 1 2 3);
            if busy_count > 4 {
                advance!(4 5 6 7 8 9 10 11 12 13 14 15);
            }
            if busy_count > 16 {
                advance!(16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
            }
            if self.stops_reached == self.displaced.len() {
                return;
            }
        }
    }

    /// Ends a lane's stretch at `stop`, and returns the first link of its next.
    #[inline(never)]
    fn arrive(&mut self, lane: usize, stop: u32, place: usize) -> u32 {
        let stretch = self.writing[lane].expect("idle lanes meet no stops");
        self.stretches[stretch as usize].start = place as u32;
        self.stretches[stop as usize].next = stretch;
        self.stops_reached += 1;
        self.start(lane, place)
    }

    fn start(&mut self, lane: usize, end: usize) -> u32 {
        let stop = self.stops_started;
        let Some(&link) = self.displaced.get(stop) else {
            self.writing[lane] = None;
            return IDLE;
        };
        self.stops_started += 1;
        self.writing[lane] = Some(stop as u32);
        self.stretches[stop].end = end as u32;
        link
    }

    /// Continues the busy lanes as the first lanes of a new page, and returns their number.
    fn turn_page(&mut self, lanes: &mut [u32; LANES], old_start: usize, new_start: usize) -> usize {
        let mut busy_count = 0;
        for lane in 0..LANES {
            if let Some(next) = self.writing[lane].take() {
                self.stretches[next as usize].start = (old_start + lane * ROUNDS) as u32;
                self.writing[busy_count] = Some(self.stretches.len() as u32);
                lanes.swap(busy_count, lane);
                busy_count += 1;
                let end = (new_start + busy_count * ROUNDS) as u32;
                self.stretches.push(Stretch {
                    start: end,
                    end,
                    next,
                });
            }
        }
        busy_count
    }
}
