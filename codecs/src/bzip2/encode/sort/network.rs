//! Sorts a few vectors of entries with a bitonic network, which has no branches to miss.
//!
//! The entries are handled as floats, since most CPUs have a vector minimum for those and not for
//! 64-bit integers. Until the last step, the place of an entry is `lane * VECTORS + vector`, so that
//! only three rounds compare across lanes.

use fearless_simd::{f64x4, prelude::*};

/// A loop that is always unrolled, which keeps the vectors in registers.
macro_rules! for_each_vector {
    ($index:ident < $count:ident, $body:block) => {
        for_each_vector!($index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident, $count:ident, $body:block, $($number:literal)*) => {
        $(if $number < $count {
            let $index: usize = $number % $count;
            $body
        })*
    };
}
pub(super) use for_each_vector;

/// Sorts 2, 4, 8 or 16 vectors of numbers, as if they were one list.
#[inline(always)]
pub(super) fn sort<S: Simd, const VECTORS: usize>(
    simd: S,
    vectors: [f64x4<S>; VECTORS],
) -> [f64x4<S>; VECTORS] {
    let mut network = Network(simd, vectors);
    // A merge compares one sorted list with the mirror image of the next, then halves the distance.
    network.merge_within_lanes::<2>();
    network.merge_within_lanes::<4>();
    network.merge_within_lanes::<8>();
    network.merge_within_lanes::<16>();
    network.compare_across_lanes(1, VECTORS - 1);
    network.halve_below(VECTORS);
    network.compare_across_lanes(3, VECTORS - 1);
    network.compare_across_lanes(1, 0);
    network.halve_below(VECTORS);
    network.transposed()
}

struct Network<S: Simd, const VECTORS: usize>(S, [f64x4<S>; VECTORS]);

impl<S: Simd, const VECTORS: usize> Network<S, VECTORS> {
    #[inline(always)]
    fn merge_within_lanes<const LENGTH: usize>(&mut self) {
        if LENGTH <= VECTORS {
            self.compare_within_lanes(LENGTH - 1, LENGTH);
            self.halve_below(LENGTH / 2);
        }
    }

    #[inline(always)]
    fn halve_below(&mut self, limit: usize) {
        self.compare_within_lanes(8, limit);
        self.compare_within_lanes(4, limit);
        self.compare_within_lanes(2, limit);
        self.compare_within_lanes(1, limit);
    }

    /// Orders the vectors whose numbers differ in `bits`, if those are below `limit`.
    #[inline(always)]
    fn compare_within_lanes(&mut self, bits: usize, limit: usize) {
        let vectors = &mut self.1;
        for low in 0..VECTORS {
            let high = low ^ bits;
            if bits < limit && low < high {
                (vectors[low], vectors[high]) = (
                    vectors[low].min(vectors[high]),
                    vectors[low].max(vectors[high]),
                );
            }
        }
    }

    /// Orders the entries whose lanes and vectors differ in these bits.
    #[inline(always)]
    fn compare_across_lanes(&mut self, lane_bits: usize, vector_bits: usize) {
        let (simd, vectors) = (self.0, &mut self.1);
        for_each_vector!(index < VECTORS, {
            if index <= index ^ vector_bits {
                let (own, partner) = (vectors[index], vectors[index ^ vector_bits]);
                let other = f64x4::from_fn(simd, |lane| partner[lane ^ lane_bits]);
                let ends = [own.min(other), own.max(other)];
                let end = |lane: usize| &ends[usize::from(lane > lane ^ lane_bits)];
                vectors[index ^ vector_bits] =
                    f64x4::from_fn(simd, |lane| end(lane)[lane ^ lane_bits]);
                vectors[index] = f64x4::from_fn(simd, |lane| end(lane)[lane]);
            }
        });
    }

    #[inline(always)]
    fn transposed(self) -> [f64x4<S>; VECTORS] {
        let at = |place: usize| self.1[place % VECTORS][place / VECTORS];
        let mut vectors = self.1;
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = f64x4::from_fn(self.0, |lane| at(4 * index + lane));
        }
        vectors
    }
}
