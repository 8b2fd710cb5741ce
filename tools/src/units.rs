//! Sizes and durations, as users type and read them.

use std::time::Duration;

/// Splits "1.5G" into its number and its unit.
fn split_unit(text: &str) -> Option<(f64, String)> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number: f64 = number.trim().parse().ok()?;
    (number >= 0.0).then(|| (number, unit.to_ascii_lowercase()))
}

/// A number of bytes, with an optional K, M, G or T in powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let parse = || {
        let (number, unit) = split_unit(text)?;
        let prefix = unit
            .strip_suffix("ib")
            .or(unit.strip_suffix('b'))
            .unwrap_or(&unit);
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|known| *known == prefix)?;
        Some((number * (1_u64 << (10 * power)) as f64) as u64)
    };
    parse().ok_or_else(|| "expected a size such as 65536, 512K, 64M or 2G".into())
}

/// A number with s, m, h, d or w.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parse = || {
        let (number, unit) = split_unit(text)?;
        let units = [
            ("ms", 0.001),
            ("s", 1.0),
            ("m", 60.0),
            ("h", 3600.0),
            ("d", 86400.0),
            ("w", 604800.0),
        ];
        let (_, seconds) = units.into_iter().find(|(known, _)| *known == unit)?;
        Duration::try_from_secs_f64(number * seconds).ok()
    };
    parse().ok_or_else(|| "expected a duration with a unit, such as 90s, 10m, 12h or 7d".into())
}

/// "12.3 MB", in powers of 1000.
pub fn format_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog10() / 3).min(4);
    match ["B", "kB", "MB", "GB", "TB"][power as usize] {
        "B" => format!("{bytes} B"),
        unit => format!("{:.1} {unit}", bytes as f64 / 1000_f64.powi(power as i32)),
    }
}

/// "12.3 MB/s".
pub fn format_rate(bytes_per_second: f64) -> String {
    format!("{}/s", format_size(bytes_per_second as u64))
}

/// "4.2 ms", "1.25 s", "3 min 20 s" or "2 h 5 min".
pub fn format_seconds(seconds: f64) -> String {
    match seconds.round() as u64 {
        _ if seconds < 0.1 => format!("{:.1} ms", seconds * 1e3),
        ..60 => format!("{seconds:.2} s"),
        whole @ ..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}

/// "12.5:1" or "1:3.0", unless the sizes are about equal or one is nothing.
pub fn format_ratio(input_bytes: u64, output_bytes: u64) -> Option<String> {
    match input_bytes as f64 / output_bytes as f64 {
        ratio if !ratio.is_normal() || (0.95..1.05).contains(&ratio) => None,
        ratio @ 1.0.. => Some(format!("{ratio:.1}:1")),
        ratio => Some(format!("1:{:.1}", ratio.recip())),
    }
}

/// "42%", for 0.42.
pub fn format_share(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// "1 file" or "2 files".
pub fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_durations_are_read_or_refused() {
        let sizes = ["100", "1k", "1.5M", "2GiB", "3MB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [100, 1024, 3 << 19, 2 << 30, 3 << 20]);
        assert!(
            ["", "M", "-1", "1X", "inf", "1e3"]
                .iter()
                .all(|text| parse_size(text).is_err())
        );
        assert_eq!(parse_duration("1.5h"), Ok(Duration::from_secs(5400)));
        assert!(parse_duration("7").is_err());
    }
}
