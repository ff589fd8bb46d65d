//! What a launch can be given.

use crate::ffi::tb_arg;
use crate::{DType, Element, In, Out, Placeholder, Share};

/// A tensor, a number, a `bool`, a [`DType`] or [`Omitted`]; or, after all the others, a [`Share`].
/// Some can also be lent: `&In`, `&mut Out`, `&Placeholder` and `&Share`.
pub trait Argument: sealed::One {}
impl<A: sealed::One + ?Sized> Argument for A {}

/// In the order of the kernel's parameters: a tuple of up to 16 [`Argument`]s, or any number in a
/// `Vec<&mut dyn Argument>`. Trailing defaults may be left out.
pub trait Arguments: sealed::All {}
impl<A: sealed::All> Arguments for A {}

/// Stands for a parameter's default, or for the tuner's choice.
#[derive(Clone, Copy, Debug)]
pub struct Omitted;

// Nothing outside the crate can implement these, so every descriptor is one that was checked.
pub(crate) mod sealed {
    use crate::ffi::tb_arg;

    pub trait One {
        fn to_c(&self) -> tb_arg;
    }
    pub trait All {
        fn with_c<R>(&self, call: impl FnOnce(&[tb_arg]) -> R) -> R;
    }
}
use sealed::{All, One};

impl<T: Element> One for In<'_, T> {
    fn to_c(&self) -> tb_arg {
        tb_arg::Tensor(self.descriptor())
    }
}

impl<T: Element> One for Out<'_, T> {
    fn to_c(&self) -> tb_arg {
        tb_arg::Tensor(self.descriptor())
    }
}

impl<T: Element> One for &In<'_, T> {
    fn to_c(&self) -> tb_arg {
        (**self).to_c()
    }
}

impl<A: Argument + ?Sized> One for &mut A {
    fn to_c(&self) -> tb_arg {
        (**self).to_c()
    }
}

macro_rules! described {
    ($($($type:ty),+ => $kind:ident;)*) => {$($(
        impl One for $type {
            fn to_c(&self) -> tb_arg {
                tb_arg::$kind(self.descriptor())
            }
        }
    )+)*};
}
described! {
    Placeholder, &Placeholder => Tensor;
    Share, &Share => Share;
}

macro_rules! values {
    ($($($type:ty),+ => |$value:pat_param| $c:expr;)*) => {$($(
        impl One for $type {
            fn to_c(&self) -> tb_arg {
                let $value = *self;
                $c
            }
        }
    )+)*};
}
values! {
    i8, i16, i32, i64, isize, u8, u16, u32 => |number| tb_arg::Int(number as _);
    u64, usize => |number| number.try_into().map_or(tb_arg::UInt(number as _), tb_arg::Int);
    f32, f64 => |number| tb_arg::Float(number as _);
    bool => |truth| tb_arg::Bool(truth);
    DType => |dtype| tb_arg::DType(dtype as i32);
    Omitted => |_| tb_arg::Default;
}

macro_rules! tuples {
    () => {
        tuples!(@impl);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@impl $first $($rest)*);
        tuples!($($rest)*);
    };
    (@impl $($name:ident)*) => {
        impl<$($name: Argument),*> All for ($($name,)*) {
            #[allow(non_snake_case)]
            fn with_c<R>(&self, call: impl FnOnce(&[tb_arg]) -> R) -> R {
                let ($($name,)*) = self;
                call(&[$($name.to_c()),*])
            }
        }
    };
}
tuples!(A B C D E F G H I J K L M N O P);

impl All for Vec<&mut dyn Argument> {
    fn with_c<R>(&self, call: impl FnOnce(&[tb_arg]) -> R) -> R {
        call(&self.iter().map(One::to_c).collect::<Vec<_>>())
    }
}
