//! NumPy's `.npy` files, formats 1.0 to 3.0: a header that is a Python dictionary, then the
//! elements.

use std::fmt;

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit.
const MAX_RANK: usize = 64;

/// Why some bytes are no array that we can use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    /// `void`, which is how NumPy saves the `bfloat16` and 8-bit floats of `ml_dtypes`.
    Bits,
}

const KINDS: [(Kind, &str, &str, &[usize]); 6] = [
    (Kind::Bool, "b", "bool", &[1]),
    (Kind::Signed, "i", "int", &[1, 2, 4, 8]),
    (Kind::Unsigned, "u", "uint", &[1, 2, 4, 8]),
    (Kind::Float, "f", "float", &[1, 2, 4, 8, 16]),
    (Kind::Complex, "c", "complex", &[8, 16, 32]),
    (Kind::Bits, "V", "void", &[1, 2, 4, 8, 16]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    pub kind: Kind,
    /// In bytes.
    pub size: usize,
    /// The byte order of the file.
    pub big_endian: bool,
}

impl Dtype {
    /// Little-endian.
    pub fn new(kind: Kind, size: usize) -> Self {
        Self {
            kind,
            size,
            big_endian: false,
        }
    }

    /// Reads NumPy's code, such as `<f4`.
    pub fn parse(descr: &str) -> Option<Self> {
        let (letter, size) = descr
            .trim_start_matches(['<', '>', '|', '='])
            .split_at_checked(1)?;
        let size = size.parse().ok()?;
        let &(kind, ..) = KINDS
            .iter()
            .find(|(_, known, _, sizes)| *known == letter && sizes.contains(&size))?;
        Some(Self {
            kind,
            size,
            big_endian: descr.starts_with('>'),
        })
    }

    /// NumPy's code.
    pub fn descr(self) -> String {
        let order = match (self.size, self.big_endian) {
            (1, _) => '|',
            (_, true) => '>',
            (_, false) => '<',
        };
        format!("{order}{}{}", KINDS[self.kind as usize].1, self.size)
    }

    /// Converts between the file's byte order and little-endian.
    fn swap_if_big_endian(self, data: &mut [u8]) {
        if self.big_endian {
            let number_size = if self.kind == Kind::Complex {
                self.size / 2
            } else {
                self.size
            };
            data.chunks_mut(number_size).for_each(<[u8]>::reverse);
        }
    }
}

/// NumPy's name, such as `float32`.
impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS[self.kind as usize].2)?;
        if self.kind == Kind::Bool {
            Ok(())
        } else {
            write!(f, "{}", self.size * 8)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    /// Row-major and little-endian, whatever the file's orders are.
    pub data: Vec<u8>,
}

impl Array {
    pub fn decode(mut file: Vec<u8>) -> Result<Self, Error> {
        let (text, data_start) = header_text(&file)?;
        let Header {
            descr,
            fortran_order,
            shape,
        } = Header::parse(text)?;
        let dtype = Dtype::parse(descr).ok_or_else(|| {
            Error(format!(
                "its dtype '{}' is not a plain number type",
                descr.escape_debug()
            ))
        })?;
        let present = (file.len() - data_start) as u64;
        match shape
            .iter()
            .try_fold(dtype.size as u64, |size, &extent| size.checked_mul(extent))
        {
            None => return Err(Error(format!("its shape {shape:?} is too large"))),
            Some(needed) if needed != present => {
                return Err(Error(format!(
                    "{dtype} of shape {shape:?} takes {needed} bytes, but it holds {present}"
                )));
            }
            Some(_) => file.drain(..data_start),
        };
        let mut data = if fortran_order {
            to_row_major(&file, &shape, dtype.size)
        } else {
            file
        };
        dtype.swap_if_big_endian(&mut data);
        Ok(Self { dtype, shape, data })
    }

    /// Format 1.0, row-major, in the dtype's byte order.
    pub fn encode(&self) -> Vec<u8> {
        let extents: Vec<String> = self.shape.iter().map(u64::to_string).collect();
        let shape = extents.join(", ") + if extents.len() == 1 { "," } else { "" };
        let header = format!(
            "{{'descr': '{}', 'fortran_order': False, 'shape': ({shape}), }}",
            self.dtype.descr()
        );
        let header_start = MAGIC.len() + 4;
        let data_start = (header_start + header.len() + 1).next_multiple_of(64);
        let length = (data_start - header_start) as u16;
        let mut file = [MAGIC, &[1, 0], &length.to_le_bytes(), header.as_bytes()].concat();
        file.resize(data_start - 1, b' ');
        file.push(b'\n');
        file.extend_from_slice(&self.data);
        self.dtype.swap_if_big_endian(&mut file[data_start..]);
        file
    }
}

/// The header, and where the elements start.
fn header_text(file: &[u8]) -> Result<(&str, usize), Error> {
    let (length, rest) = match file.strip_prefix(MAGIC) {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        Some([major @ (0 | 4..), ..]) => {
            return Err(Error(format!("its format version {major} is unknown")));
        }
        Some(_) => return Err(truncated_header()),
        None if file.starts_with(b"PK") => {
            return Err(Error(
                "it is a zip archive such as .npz; save each array with numpy.save".into(),
            ));
        }
        None => return Err(Error("it is not a .npy file".into())),
    };
    let (text, data) = rest
        .split_at_checked(length as usize)
        .ok_or_else(truncated_header)?;
    Ok((
        str::from_utf8(text).map_err(|_| malformed_header())?,
        file.len() - data.len(),
    ))
}

fn truncated_header() -> Error {
    Error("it ends inside its header".into())
}

fn malformed_header() -> Error {
    Error("its header is malformed".into())
}

struct Header<'a> {
    descr: &'a str,
    fortran_order: bool,
    shape: Vec<u64>,
}

impl<'a> Header<'a> {
    fn parse(text: &'a str) -> Result<Self, Error> {
        // No valid value holds a key's name, so a search finds the key.
        let value = |key: &str| {
            let after_key = text.split_once(key)?.1.strip_prefix(['\'', '"'])?;
            Some(after_key.trim_start().strip_prefix(':')?.trim_start())
        };
        if value("descr").is_some_and(|descr| descr.starts_with('[')) {
            return Err(Error(
                "it holds records; save each field as an array of its own".into(),
            ));
        }
        let header = || {
            let descr = value("descr")?
                .strip_prefix(['\'', '"'])?
                .split_once(['\'', '"'])?
                .0;
            let order = value("fortran_order")
                .filter(|order| order.starts_with("True") || order.starts_with("False"));
            let extents = value("shape")?
                .strip_prefix('(')?
                .split_once(')')?
                .0
                .trim()
                .split_terminator(',');
            // Python 2 wrote `3L`.
            let shape = extents
                .map(|extent| extent.trim().trim_end_matches('L').parse().ok())
                .collect::<Option<_>>()?;
            Some(Self {
                descr,
                fortran_order: order?.starts_with("True"),
                shape,
            })
        };
        header()
            .filter(|header| header.shape.len() <= MAX_RANK && header.descr.len() < 64)
            .ok_or_else(malformed_header)
    }
}

fn to_row_major(column_major: &[u8], shape: &[u64], element_size: usize) -> Vec<u8> {
    let count = (column_major.len() / element_size) as u64;
    let mut row_major = Vec::with_capacity(column_major.len());
    for position in 0..count {
        // The last index varies fastest in `position`, and slowest in `source`.
        let (_, source) = shape
            .iter()
            .rev()
            .fold((position, 0), |(rest, source), extent| {
                (rest / extent, source * extent + rest % extent)
            });
        row_major
            .extend_from_slice(&column_major[source as usize * element_size..][..element_size]);
    }
    row_major
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn file(descr: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header =
            format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
        [
            MAGIC,
            &[3, 0],
            &(header.len() as u32).to_le_bytes(),
            header.as_bytes(),
            data,
        ]
        .concat()
    }

    #[test]
    fn fortran_order_becomes_row_major() {
        let array = Array::decode(file(
            "'|u1'",
            "True",
            "(2, 3, 2)",
            &[0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11],
        ))
        .unwrap();
        assert_eq!(array.data, (0..12).collect::<Vec<u8>>());
    }

    #[test]
    fn a_big_endian_complex_number_swaps_each_part_and_goes_back() {
        let array = Array::decode(file("'>c8'", "False", "()", &[1, 2, 3, 4, 5, 6, 7, 8])).unwrap();
        assert_eq!(array.data, [4, 3, 2, 1, 8, 7, 6, 5]);
        assert!(array.encode().ends_with(&[b'\n', 1, 2, 3, 4, 5, 6, 7, 8]));
        assert_eq!(Array::decode(array.encode()), Ok(array));
    }

    #[test]
    fn the_header_is_as_numpy_writes_it() {
        let encoded = Array::decode(file("'<i4'", "False", "(0,)", &[]))
            .unwrap()
            .encode();
        assert!(encoded.starts_with(
            b"\x93NUMPY\x01\x00\x76\x00{'descr': '<i4', 'fortran_order': False, 'shape': (0,), } "
        ));
        assert_eq!(encoded.len(), 128);
    }

    #[test]
    fn bad_files_name_their_fault() {
        for (bytes, fault) in [
            (
                file("'<i4'", "False", "(2,)", &[0; 7]),
                "takes 8 bytes, but it holds 7",
            ),
            (
                file("'<i4'", "False", "(4294967296, 4294967296)", &[]),
                "too large",
            ),
            (file("'<i4'", "False", "(-1,)", &[]), "malformed"),
            (
                file("'<U3'", "False", "(1,)", &[0; 12]),
                "'<U3' is not a plain number type",
            ),
            (
                file("'|O'", "False", "(1,)", &[]),
                "not a plain number type",
            ),
            (file("[('x', '<i4')]", "False", "(1,)", &[0; 4]), "records"),
            (
                b"\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF{".to_vec(),
                "ends inside its header",
            ),
            (b"PK\x03\x04".to_vec(), ".npz"),
        ] {
            let message = Array::decode(bytes).unwrap_err().to_string();
            assert!(message.contains(fault), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_file_is_refused_or_consistent(at in 0..96usize, byte: u8) {
            let mut bytes = file("'>i2'", "True", "(3, 4)", &[7; 24]);
            let at = at % bytes.len();
            bytes[at] = byte;
            if let Ok(array) = Array::decode(bytes) {
                let count: usize = array.extents().iter().product();
                prop_assert_eq!(count * array.dtype.size, array.data.len());
            }
        }
    }
}
