//! Doubles as Java reads and prints them.

use std::fmt::{Debug, UpperExp};

/// As `Double.parseDouble`.
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text)
        .ok()?
        .trim_matches(|letter| letter <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = unsigned
        .strip_suffix(['d', 'D', 'f', 'F'])
        .unwrap_or(unsigned);
    let magnitude = match (unsigned, number.as_bytes()) {
        ("NaN", _) => f64::NAN,
        ("Infinity", _) => f64::INFINITY,
        (_, [b'0', b'x' | b'X', ..]) => parse_hexadecimal(&number[2..])?,
        (_, [b'0'..=b'9' | b'.', ..]) => number.parse().ok()?,
        _ => return None,
    };
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// What `printf %a` writes after `0x`.
fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let digits = Some([whole, fraction].concat()).filter(|digits| !digits.starts_with('+'))?;
    let mantissa = u128::from_str_radix(&digits, 16).ok()? as f64;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    // In two steps, since the power alone can be out of range where the number is not.
    let (exponent, half) = (
        exponent.clamp(-2000.0, 2000.0),
        (exponent / 2.0).floor().clamp(-1000.0, 1000.0),
    );
    Some(mantissa * half.exp2() * (exponent - half).exp2())
}

/// As `Double.toString` or `Float.toString`.
pub fn format_double(shown: impl Into<f64> + Copy + Debug + UpperExp) -> String {
    let number: f64 = shown.into();
    if number.is_infinite() {
        return if number < 0.0 {
            "-Infinity"
        } else {
            "Infinity"
        }
        .into();
    }
    if number.is_nan() || number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{shown:?}");
    }
    let text = format!("{shown:E}");
    if text.contains('.') {
        text
    } else {
        text.replace('E', ".0E")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_are_read_and_printed_as_by_java() {
        for (text, printed) in [
            ("3", "3.0"),
            (" +1.5d\t", "1.5"),
            (".001", "0.001"),
            ("0.0001", "1.0E-4"),
            ("9999999.", "9999999.0"),
            ("1e7", "1.0E7"),
            ("-12345678.5", "-1.23456785E7"),
            ("-0x1.8p+1", "-3.0"),
            ("NaN", "NaN"),
            ("-Infinity", "-Infinity"),
        ] {
            assert_eq!(
                parse_double(text.as_bytes()).map(format_double).unwrap(),
                printed
            );
        }
        for text in [
            "", ".", "nan", "inf", "infinity", "--1", "1,5", "1e", "0x10", "NaNd",
        ] {
            assert_eq!(parse_double(text.as_bytes()), None, "{text}");
        }
    }
}
