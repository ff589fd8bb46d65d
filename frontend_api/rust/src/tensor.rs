//! Tensors: borrowed elements, with a shape that is checked to lie within them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{ptr, slice};

use crate::{ffi, Buffer, DType, Element, Error, ErrorCode, Result};

/// Where some elements are.
#[derive(Debug)]
pub struct Place<'a, T: Element> {
    data: *mut T,
    len: usize,
    buffer: Option<&'a Buffer<T>>,
}

/// What a tensor can borrow: a slice, an array, a `Vec` or a [`Buffer`].
pub trait Storage<T: Element>: sealed::Borrow<T> {}
impl<T: Element, S: sealed::Borrow<T> + ?Sized> Storage<T> for S {}

mod sealed {
    use super::{Element, Place};

    pub trait Borrow<T: Element> {
        fn place(&self) -> Place<'_, T>;
        fn place_mut(&mut self) -> Place<'_, T>;
    }
}

macro_rules! host_storage {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Element, $($generics)*> sealed::Borrow<T> for $type {
            fn place(&self) -> Place<'_, T> {
                Place { data: self.as_ptr().cast_mut(), len: self.len(), buffer: None }
            }
            fn place_mut(&mut self) -> Place<'_, T> {
                Place { data: self.as_mut_ptr(), len: self.len(), buffer: None }
            }
        }
    )*};
}
host_storage!([] [T], [] Vec<T>, [const N: usize] [T; N]);

impl<T: Element> sealed::Borrow<T> for Buffer<T> {
    fn place(&self) -> Place<'_, T> {
        Place { data: self.data(), len: self.len(), buffer: Some(self) }
    }
    fn place_mut(&mut self) -> Place<'_, T> {
        self.place()
    }
}

/// A descriptor whose every position is an element of `place`.
#[derive(Debug)]
struct View<'a, T: Element> {
    place: Place<'a, T>,
    descriptor: ffi::tb_tensor,
    shape_then_strides: Vec<i64>,
    whole: Option<Whole>,
}

/// What a descriptor points at where it describes only a region. Moving this moves neither part.
#[derive(Debug)]
struct Whole {
    shape_then_start: Vec<i64>,
    region: Vec<ffi::tb_region>,
}

// SAFETY: it stands for a reference to elements that are `Send` and `Sync`.
unsafe impl<T: Element> Send for View<'_, T> {}
// SAFETY: likewise.
unsafe impl<T: Element> Sync for View<'_, T> {}

impl<'a, T: Element> View<'a, T> {
    fn new(
        place: Place<'a, T>,
        shape: &[usize],
        strides: &[isize],
        first: usize,
        flags: u32,
    ) -> Result<Self> {
        let per_value = T::DTYPE.per_value();
        let count = place.len.saturating_mul(per_value);
        if strides.len() != shape.len() || !lies_within(shape, strides, first, count) {
            let message = format!(
                "a tensor of shape {shape:?} and strides {strides:?}, starting at element {first}, \
                 does not lie within its {count} elements"
            );
            return Err(Error::new(ErrorCode::Type, message));
        }
        let extents: Vec<i64> =
            to_c(shape).chain(strides.iter().map(|&stride| stride as i64)).collect();
        let descriptor = ffi::tb_tensor {
            data: place.data.wrapping_add(first / per_value).cast::<c_void>(),
            dtype: T::DTYPE as i32,
            rank: shape.len().try_into().unwrap_or(i32::MAX),
            shape: extents.as_ptr(),
            strides: extents[shape.len()..].as_ptr(),
            memory: place.buffer.map(Buffer::memory).unwrap_or_default(),
            flags,
            bit_offset: 4 * (first % per_value) as u32,
            region: ptr::null(),
            reserved: [0; 2],
        };
        Ok(Self { place, descriptor, shape_then_strides: extents, whole: None })
    }

    fn region_of(mut self, shape: &[usize], start: &[usize]) -> Result<Self> {
        let rank = self.shape_then_strides.len() / 2;
        if shape.len() != rank || start.len() != rank {
            let message = format!(
                "a tensor of rank {rank} cannot lie at {start:?} in one of shape {shape:?}"
            );
            return Err(Error::new(ErrorCode::Type, message));
        }
        let shape_then_start: Vec<i64> = to_c(shape).chain(to_c(start)).collect();
        let (start, held) = (shape_then_start[rank..].as_ptr(), self.shape_then_strides.as_ptr());
        let region = vec![ffi::tb_region { start, shape: held }];
        let whole = self.whole.insert(Whole { shape_then_start, region });
        self.descriptor.shape = whole.shape_then_start.as_ptr();
        self.descriptor.region = whole.region.as_ptr();
        Ok(self)
    }
}

/// What does not fit becomes a number that the runtime refuses.
fn to_c(extents: &[usize]) -> impl Iterator<Item = i64> + '_ {
    extents.iter().map(|&extent| extent.try_into().unwrap_or(i64::MAX))
}

/// The lowest and the highest element are at corners, so those two decide it.
fn lies_within(shape: &[usize], strides: &[isize], first: usize, count: usize) -> bool {
    if shape.contains(&0) {
        return true;
    }
    let (mut lowest, mut highest) = (first as i128, first as i128);
    for (&length, &stride) in shape.iter().zip(strides) {
        let reach = (length as i128 - 1) * stride as i128;
        lowest = lowest.saturating_add(reach.min(0));
        highest = highest.saturating_add(reach.max(0));
    }
    lowest >= 0 && highest < count as i128
}

fn dense_strides(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1_isize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] =
            strides[axis].saturating_mul(shape[axis].try_into().unwrap_or(isize::MAX));
    }
    strides
}

/// A tensor that a kernel only reads. As an `Out` or `InOut` parameter it is refused.
#[derive(Debug)]
pub struct In<'a, T: Element>(View<'a, T>);

impl<'a, T: Element> In<'a, T> {
    /// The first elements of `storage`, with the last axis fastest.
    pub fn new(storage: &'a (impl Storage<T> + ?Sized), shape: &[usize]) -> Result<Self> {
        Self::strided(storage, shape, &dense_strides(shape), 0)
    }

    /// Strides have any sign. They count elements, as does `first`, the place of position 0.
    pub fn strided(
        storage: &'a (impl Storage<T> + ?Sized),
        shape: &[usize],
        strides: &[isize],
        first: usize,
    ) -> Result<Self> {
        View::new(storage.place(), shape, strides, first, ffi::TB_TENSOR_READ_ONLY).map(Self)
    }

    /// Makes it the part at `start` of a tensor of `shape`, whose other parts are not in memory. A
    /// launch that could reach outside it is refused.
    pub fn region_of(self, shape: &[usize], start: &[usize]) -> Result<Self> {
        self.0.region_of(shape, start).map(Self)
    }

    pub(crate) fn descriptor(&self) -> &ffi::tb_tensor {
        &self.0.descriptor
    }
}

/// A tensor that a kernel may write. Elements that it does not store keep their values.
#[derive(Debug)]
pub struct Out<'a, T: Element>(View<'a, T>, PhantomData<&'a mut [T]>);

/// Whether a kernel also reads what it writes makes no difference to the borrow.
pub type InOut<'a, T> = Out<'a, T>;

impl<'a, T: Element> Out<'a, T> {
    /// As [`In::new`].
    pub fn new(storage: &'a mut (impl Storage<T> + ?Sized), shape: &[usize]) -> Result<Self> {
        Self::strided(storage, shape, &dense_strides(shape), 0)
    }

    /// As [`In::strided`].
    pub fn strided(
        storage: &'a mut (impl Storage<T> + ?Sized),
        shape: &[usize],
        strides: &[isize],
        first: usize,
    ) -> Result<Self> {
        let view = View::new(storage.place_mut(), shape, strides, first, 0)?;
        Ok(Self(view, PhantomData))
    }

    /// As [`In::region_of`].
    pub fn region_of(self, shape: &[usize], start: &[usize]) -> Result<Self> {
        Ok(Self(self.0.region_of(shape, start)?, PhantomData))
    }

    /// A copy of all that it borrows, to look at between the runs of a recorded launch.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let Place { data, len, buffer } = self.0.place;
        match buffer {
            Some(buffer) => buffer.to_vec(),
            // SAFETY: the slice is borrowed, and a launch that writes it has `self` exclusively.
            None => Ok(unsafe { slice::from_raw_parts(data, len) }.to_vec()),
        }
    }

    pub(crate) fn descriptor(&self) -> &ffi::tb_tensor {
        &self.0.descriptor
    }
}

/// A dense tensor with no memory, for questions that run nothing. A launch refuses it.
#[derive(Debug)]
pub struct Placeholder {
    descriptor: ffi::tb_tensor,
    _shape: Vec<i64>,
}

// SAFETY: the descriptor points only at the shape, which this owns and never changes.
unsafe impl Send for Placeholder {}
// SAFETY: likewise.
unsafe impl Sync for Placeholder {}

impl Placeholder {
    /// It stands for a fresh allocation: aligned, and apart from every other argument.
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        let shape: Vec<i64> = to_c(shape).collect();
        let descriptor = ffi::tb_tensor {
            data: ptr::null_mut(),
            dtype: dtype as i32,
            rank: shape.len().try_into().unwrap_or(i32::MAX),
            shape: shape.as_ptr(),
            strides: ptr::null(),
            memory: ffi::tb_memory::default(),
            flags: ffi::TB_TENSOR_PLACEHOLDER,
            bit_offset: 0,
            region: ptr::null(),
            reserved: [0; 2],
        };
        Self { descriptor, _shape: shape }
    }

    pub(crate) fn descriptor(&self) -> &ffi::tb_tensor {
        &self.descriptor
    }
}
