//! typedbytes objects: a type code, then a big-endian body.

use std::collections::BTreeMap;

use super::cursor::{Cursor, Fault, write_sized};
use super::value::{Class, Value, write_hex};

const BYTES: u8 = 0;
const BYTE: u8 = 1;
const BOOLEAN: u8 = 2;
const INT: u8 = 3;
const LONG: u8 = 4;
const FLOAT: u8 = 5;
const DOUBLE: u8 = 6;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
/// The first of the codes that applications may give to bytes of their own.
const WRITABLE: u8 = 50;
const APPLICATION_MAX: u8 = 200;
pub const LIST_END: u8 = 255;

/// How deep containers may nest.
const DEPTH_MAX: usize = 100;

/// Takes one whole object, checking all that it contains.
pub fn take<'a>(input: &mut Cursor<'a>) -> Result<&'a [u8], Fault> {
    take_nested(input, 0)
}

fn take_nested<'a>(input: &mut Cursor<'a>, depth: usize) -> Result<&'a [u8], Fault> {
    let start = input.rest;
    match input.byte()? {
        VECTOR | LIST | MAP if depth == DEPTH_MAX => {
            return Fault::invalid(format!("typedbytes nest more than {DEPTH_MAX} deep"));
        }
        code @ (VECTOR | LIST | MAP) => {
            for_each_member(code, input, |input| take_nested(input, depth + 1).map(drop))?;
        }
        code => drop(scalar(code, input)?),
    }
    Ok(&start[..start.len() - input.rest.len()])
}

/// `visit` takes each object in a container, which for a map are keys and values in turn.
fn for_each_member<'a>(
    code: u8,
    input: &mut Cursor<'a>,
    mut visit: impl FnMut(&mut Cursor<'a>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    if code == LIST {
        while input.rest.first() != Some(&LIST_END) {
            visit(input)?;
        }
        return input.byte().map(drop);
    }
    let count = input.length()? * if code == MAP { 2 } else { 1 };
    (0..count).try_for_each(|_| visit(input))
}

fn scalar<'a>(code: u8, input: &mut Cursor<'a>) -> Result<Value<'a>, Fault> {
    let (class, length) = match code {
        BYTES | WRITABLE..=APPLICATION_MAX => return input.sized().map(Value::Bytes),
        STRING => return input.sized().map(Value::Text),
        BYTE => (Class::Byte, 1),
        BOOLEAN => (Class::Boolean, 1),
        INT => (Class::Int, 4),
        LONG => (Class::Long, 8),
        FLOAT => (Class::Float, 4),
        DOUBLE => (Class::Double, 8),
        _ => return Fault::invalid(format!("{code} is not a typedbytes type")),
    };
    Value::from_stored(class, input.take(length)?)
}

/// Writes `value` as one object.
pub fn write(value: Value<'_>, out: &mut Vec<u8>) {
    let (code, body) = match value {
        Value::Typed(object) => return out.extend_from_slice(object),
        Value::Null => {
            out.push(WRITABLE);
            let name = Value::Bytes(Class::Null.name().as_bytes());
            return write_sized(out, |out| name.write_stored(out));
        }
        Value::Text(bytes) => (STRING, Value::Bytes(bytes)),
        Value::VInt(number) => (INT, Value::Int(number)),
        Value::VLong(number) => (LONG, Value::Long(number)),
        Value::Bytes(_) => (BYTES, value),
        Value::Boolean(_) => (BOOLEAN, value),
        Value::Byte(_) => (BYTE, value),
        Value::Int(_) => (INT, value),
        Value::Long(_) => (LONG, value),
        Value::Float(_) => (FLOAT, value),
        Value::Double(_) => (DOUBLE, value),
    };
    out.push(code);
    body.write_stored(out);
}

/// Writes an object that came from [`take`] as Java shows it.
pub fn show(object: &[u8], out: &mut Vec<u8>) {
    show_next(&mut Cursor::whole(object), out).expect("the object has been checked");
}

fn show_next(input: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
    let mut gap: &[u8] = b"";
    match input.byte()? {
        code @ (VECTOR | LIST) => {
            out.push(b'[');
            for_each_member(code, input, |input| {
                out.extend(std::mem::replace(&mut gap, b", "));
                show_next(input, out)
            })?;
            out.push(b']');
        }
        MAP => {
            let mut entries = BTreeMap::new();
            for _ in 0..input.length()? {
                let (key, value) = (take(input)?, take(input)?);
                entries.insert(rank(key), (key, value));
            }
            out.push(b'{');
            for (key, value) in entries.into_values() {
                out.extend(std::mem::replace(&mut gap, b", "));
                show(key, out);
                out.push(b'=');
                show(value, out);
            }
            out.push(b'}');
        }
        code => match scalar(code, input)? {
            Value::Bytes(bytes) => write_hex(bytes, b"", out),
            value => value.write_shown(out),
        },
    }
    Ok(())
}

/// Orders the keys of a map as Java does, where they are of one scalar type.
fn rank(object: &[u8]) -> (u8, Vec<u8>) {
    let value = scalar(object[0], &mut Cursor::whole(&object[1..])).unwrap_or(Value::Typed(object));
    (object[0], value.sortable(&mut Vec::new()).to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_is_shown_in_the_order_of_its_keys() {
        let mut object = vec![MAP, 0, 0, 0, 3];
        for (key, value) in [(10, "ten"), (-1, "less"), (9, "nine")] {
            write(Value::Int(key), &mut object);
            write(Value::Text(value.as_bytes()), &mut object);
        }
        let mut shown = Vec::new();
        show(take(&mut Cursor::whole(&object)).unwrap(), &mut shown);
        assert_eq!(shown, b"{-1=less, 9=nine, 10=ten}");
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| [vec![LIST; depth], vec![LIST_END; depth]].concat();
        assert!(take(&mut Cursor::whole(&nested(DEPTH_MAX))).is_ok());
        let fault = take(&mut Cursor::whole(&nested(1_000_000))).unwrap_err();
        assert_eq!(
            fault,
            Fault::Invalid("typedbytes nest more than 100 deep".into())
        );
    }
}
