//! Holds every way of sorting equal to a naive sort of the rotations.

use proptest::prelude::RngExt;

use super::super::tests::{input, seeded};
use super::*;
use crate::bzip2::cpus;

/// The last column, and the first row that holds `text`.
fn naive(text: &[u8]) -> (Vec<u8>, usize) {
    let (length, twice) = (text.len(), text.repeat(2));
    let mut starts: Vec<_> = (0..length).collect();
    starts.sort_by_key(|&start| &twice[start..start + length]);
    let column = starts
        .iter()
        .map(|start| twice[start + length - 1])
        .collect();
    (column, starts.iter().position(|&start| start == 0).unwrap())
}

/// Runs one method on `text`, in an arena full of leftovers. False if it gave up.
fn check(
    text: &[u8],
    expected: &(Vec<u8>, usize),
    method: impl FnOnce(Arena, &mut Vec<u8>) -> Result<usize, GaveUp>,
) -> bool {
    let words = 8 * text.len() + 10_000;
    let mut memory = vec![0xa5c3_e1f7_0a20_6101; words];
    let mut column = text.to_vec();
    let arena = Arena::new(&mut memory, 8 * words);
    let Ok(origin) = method(arena, &mut column) else {
        return false;
    };
    column.truncate(text.len());
    assert!(
        (column, origin) == *expected,
        "wrong for {}",
        text.escape_ascii()
    );
    true
}

/// Checks all methods, and counts whether the direct sort and the phrase sort finished.
fn check_methods(cpu: Level, text: &[u8], cuts: &cuts::Cuts) -> [usize; 2] {
    let (expected, length) = (naive(text), text.len());
    check(text, &expected, |arena, text| {
        Ok(last_column(cpu, arena, text))
    });
    if period_bytes(text) < length {
        return [0, 0];
    }
    assert!(check(text, &expected, |arena, text| Ok(
        linear::sort_bytes(arena, text)?
    )));
    let direct = check(text, &expected, |arena, text| {
        wrap_around(text, length, PADDING_BYTES);
        sort_directly(cpu, arena, text, length)
    });
    let by_phrases = check(text, &expected, |arena, text| {
        wrap_around(text, length, PADDING_BYTES);
        phrases::sort(cpu, arena, text, length, cuts)
    });
    [direct.into(), by_phrases.into()]
}

#[test]
fn all_short_strings_sort_like_their_rotations() {
    let cuts = std::array::from_fn(|byte| byte != 1);
    for length in 1..=7 {
        for number in 0..3_u32.pow(length) {
            let text: Vec<_> = (0..length)
                .map(|place| (number / 3_u32.pow(place) % 3) as u8)
                .collect();
            check_methods(Level::new(), &text, &cuts);
        }
    }
}

#[test]
fn every_method_sorts_like_the_rotations_with_any_cuts_on_any_cpu() {
    let (mut rng, cpus) = (seeded(), cpus());
    let mut finished = [0, 0];
    for case in 0..1200 {
        let length = rng.random_range(1..[40, 300, 300, 3000, 15_000][case % 5]);
        let text = input(&mut rng, case, length);
        let mut cuts = [false; 256];
        for _ in 0..[1, 2, 10][case % 3] {
            cuts[usize::from(text[rng.random_range(0..length)])] = true;
        }
        let cpu = cpus[rng.random_range(0..cpus.len())];
        let [direct, by_phrases] = check_methods(cpu, &text, &cuts);
        finished = [finished[0] + direct, finished[1] + by_phrases];
    }
    assert!(
        finished.iter().all(|&count| count > 600),
        "only {finished:?} were checked"
    );
}

#[test]
fn long_repeats_are_handed_on_instead_of_taking_quadratic_time() {
    let mut text = b"one line, many times\n".repeat(1500);
    text.push(b'!');
    let cuts = std::array::from_fn(|byte| byte == usize::from(b'\n'));
    let finished = check_methods(Level::new(), &text, &cuts);
    assert_eq!(finished, [0, 1]);
}

#[test]
fn logs_get_cuts_and_noise_does_not() {
    let (mut rng, mut memory) = (seeded(), Vec::new());
    let mut learn = |text: &[u8]| cuts::learn(Level::new(), Arena::new(&mut memory, 1 << 20), text);
    assert!(learn(&input(&mut rng, 2, 300_000)).is_ok());
    let noise: Vec<u8> = (0..300_000).map(|_| rng.random()).collect();
    assert!(learn(&noise).is_err());
}

#[test]
fn phrases_are_sorted_up_to_the_last_number_and_handed_on_after_it() {
    let cuts = std::array::from_fn(|byte| byte == usize::from(b'\n'));
    for count in [phrase_table::DISTINCT_MAX, phrase_table::DISTINCT_MAX + 1] {
        let lines = (0..count).map(|line| format!("{:x}\n", line * 7919 % 65_537));
        let text = lines.collect::<String>().into_bytes();
        let has_finished = check(&text, &naive(&text), |arena, text| {
            let length = text.len();
            phrases::sort(Level::new(), arena, text, length, &cuts)
        });
        assert_eq!(has_finished, count == phrase_table::DISTINCT_MAX);
    }
}
