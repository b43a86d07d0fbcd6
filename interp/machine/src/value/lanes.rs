//! Numbers of one width up to 64 bits, packed, with a plane for the lanes that are poison or undef.

use mliri_semantics::Word;

use crate::host::zeroed;
use crate::meter;
use crate::stop::Result;

/// The host type that holds a packed lane: the narrowest that fits its width.
pub trait Lane: bytemuck::Pod + Into<u64> + Send + Sync {
    fn truncate(bits: u64) -> Self;
}

macro_rules! lane {
    ($($host:ty),*) => {$(
        impl Lane for $host {
            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
lane!(u8, u16, u32, u64);

/// Evaluates `$body` with `$lane` as the [`Lane`] type of a width, so that a loop inside is
/// compiled for it.
#[macro_export]
macro_rules! with_lane_type {
    ($width:expr, $lane:ident => $body:expr) => {
        match $width {
            0..=8 => $crate::with_lane_type!(@as u8, $lane, $body),
            9..=16 => $crate::with_lane_type!(@as u16, $lane, $body),
            17..=32 => $crate::with_lane_type!(@as u32, $lane, $body),
            _ => $crate::with_lane_type!(@as u64, $lane, $body),
        }
    };
    (@as $host:ty, $lane:ident, $body:expr) => {{
        type $lane = $host;
        $body
    }};
}
pub use with_lane_type;

#[derive(Clone, Debug, Default)]
struct UndefinedLanes {
    /// For each lane 0, or 1 + an index into `words`.
    plane: Vec<u32>,
    words: Vec<Word>,
    count: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Packed {
    pub width: u32,
    len: usize,
    /// Held as `u64` so that it is aligned for every lane type.
    storage: Vec<u64>,
    /// Absent while every lane is defined.
    undefined: Option<Box<UndefinedLanes>>,
}

impl Packed {
    pub fn size_in_bytes(width: u32, len: usize) -> usize {
        len * with_lane_type!(width, L => size_of::<L>())
    }

    /// Whoever asks for the lanes is about to compute them, so they count as processed.
    pub fn zeros(width: u32, len: usize) -> Result<Self> {
        let bytes = Self::size_in_bytes(width, len);
        meter::reserve(bytes)?;
        meter::spend(len)?;
        Ok(Self {
            width,
            len,
            storage: zeroed(bytes.div_ceil(8))?,
            undefined: None,
        })
    }

    /// `storage` holds the lanes as [`Self::lanes`] gives them.
    pub fn from_storage(width: u32, len: usize, storage: Vec<u64>) -> Result<Self> {
        meter::reserve(size_of_val(&storage[..]))?;
        Ok(Self {
            width,
            len,
            storage,
            undefined: None,
        })
    }

    pub fn from_words(width: u32, words: &[Word]) -> Self {
        let mut packed = Self {
            width,
            len: words.len(),
            storage: vec![0; words.len()],
            undefined: None,
        };
        words
            .iter()
            .enumerate()
            .for_each(|(index, &word)| packed.set(index, word));
        packed
    }

    pub fn filled(width: u32, len: usize, word: Word) -> Result<Self> {
        let mut packed = Self::zeros(width, len)?;
        if word.is_defined() {
            with_lane_type!(width, L => packed.lanes_mut::<L>().fill(L::truncate(word.bits)));
        } else if len > 0 {
            let mut plane = zeroed(len)?;
            plane.fill(1);
            packed.undefined = Some(Box::new(UndefinedLanes {
                plane,
                words: vec![word],
                count: len,
            }));
        }
        Ok(packed)
    }

    pub fn is_defined(&self) -> bool {
        self.undefined.is_none()
    }

    pub fn lanes<L: Lane>(&self) -> &[L] {
        &bytemuck::cast_slice(&self.storage)[..self.len]
    }

    pub fn lanes_mut<L: Lane>(&mut self) -> &mut [L] {
        &mut bytemuck::cast_slice_mut(&mut self.storage)[..self.len]
    }

    #[inline]
    pub fn get(&self, index: usize) -> Word {
        match &self.undefined {
            Some(undefined) if undefined.plane[index] != 0 => {
                undefined.words[undefined.plane[index] as usize - 1]
            }
            _ => Word::defined(
                with_lane_type!(self.width, L => Into::<u64>::into(self.lanes::<L>()[index])),
            ),
        }
    }

    #[inline]
    pub fn set(&mut self, index: usize, word: Word) {
        with_lane_type!(self.width, L => self.lanes_mut::<L>()[index] = L::truncate(word.bits));
        if !word.is_defined() || self.undefined.is_some() {
            self.mark(index, word);
        }
    }

    fn mark(&mut self, index: usize, word: Word) {
        let undefined = self.undefined.get_or_insert_with(|| {
            Box::new(UndefinedLanes {
                plane: vec![0; self.len],
                ..UndefinedLanes::default()
            })
        });
        let mark = if word.is_defined() {
            0
        } else {
            undefined.intern(word)
        };
        let previous = std::mem::replace(&mut undefined.plane[index], mark);
        undefined.count = undefined.count + usize::from(mark != 0) - usize::from(previous != 0);
        if undefined.count == 0 {
            self.undefined = None;
        }
    }
}

impl UndefinedLanes {
    /// Lanes mostly repeat a few words, so a look at the latest keeps the list short.
    fn intern(&mut self, word: Word) -> u32 {
        const RECENT: usize = 8;
        let known = self
            .words
            .iter()
            .enumerate()
            .rev()
            .take(RECENT)
            .find(|(_, known)| **known == word);
        let index = known.map(|(index, _)| index).unwrap_or_else(|| {
            self.words.push(word);
            self.words.len() - 1
        });
        index as u32 + 1
    }
}
