//! The dtypes, and the Rust types that store them.

/// A dtype of the language. As an argument, it is the value of a `Const` parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    Bool = 1,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    F8E4M3,
    F8E5M2,
    I4,
    U4,
    F4E2M1,
}

impl DType {
    /// The elements that one value of an [`Element`] holds.
    pub(crate) fn per_value(self) -> usize {
        match self {
            Self::I4 | Self::U4 | Self::F4E2M1 => 2,
            _ => 1,
        }
    }
}

/// A type that tensors are made of.
///
/// # Safety
/// It has the size and alignment of `DTYPE`, or is one byte for a 4-bit dtype, and every pattern of
/// those bits is a value of it.
pub unsafe trait Element: Copy + Default + Send + Sync + 'static {
    /// What the kernel sees.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        // SAFETY: a number, or a transparent wrapper of one, of the dtype's width.
        unsafe impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, f32 => F32, f64 => F64);
elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64);

macro_rules! stored_as_bits {
    ($($(#[$doc:meta])* $name:ident($bits:ty) => $dtype:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub $bits);
        elements!($name => $dtype);
    )*};
}
stored_as_bits! {
    /// The byte of a `bool`. Unlike Rust's own, it may hold any value.
    Bool(u8) => Bool;
    /// The bits of an `f16`.
    F16(u16) => F16;
    /// The bits of a `bf16`.
    Bf16(u16) => Bf16;
    /// The bits of an `f8e4m3`.
    F8E4M3(u8) => F8E4M3;
    /// The bits of an `f8e5m2`.
    F8E5M2(u8) => F8E5M2;
    /// Two `i4` elements, the first in the low half.
    I4x2(u8) => I4;
    /// Two `u4` elements, the first in the low half.
    U4x2(u8) => U4;
    /// Two `f4e2m1` elements, the first in the low half.
    F4E2M1x2(u8) => F4E2M1;
}
