//! Tile kernels that are proved in bounds and free of races, on the CPU and on GPUs.
//!
//! An [`In`] borrows its elements and an [`Out`] borrows them exclusively, and each is checked to
//! lie within what it borrows. The runtime proves that a launch touches nothing outside its
//! tensors, so running a kernel is safe code.
//!
//! ```
//! use tilebound::{In, Out, Runtime};
//!
//! let source = "
//! @kernel
//! def scale(a: f32, x: In[f32, 1], y: Out[f32, 1]):
//!     require(y.shape == x.shape)
//!     for i in grid(range(0, x.shape[0], 128)):
//!         y[i:i+128] = a * x[i:i+128]
//! ";
//! let scale = Runtime::new()?.compile("scale.tb", source)?.kernel("scale")?;
//! let (x, mut y) = ([1.0f32, 2.0, 3.0], [0.0f32; 3]);
//! scale.launch((2.0, In::new(&x, &[3])?, Out::new(&mut y, &[3])?))?;
//! assert_eq!(y, [2.0, 4.0, 6.0]);
//! # Ok::<(), tilebound::Error>(())
//! ```
//!
//! An output that is also an input does not compile:
//!
//! ```compile_fail,E0502
//! # use tilebound::{In, Kernel, Out, Result};
//! fn in_place(scale: &Kernel, x: &mut [f32]) -> Result<()> {
//!     scale.launch((2.0, In::new(x, &[3])?, Out::new(x, &[3])?))
//! }
//! ```
//!
//! Nor does a recorded launch that outlives its tensors:
//!
//! ```compile_fail,E0505
//! # use tilebound::{Kernel, Out, Result};
//! fn dangling(fill: &Kernel, mut y: Vec<f32>) -> Result<()> {
//!     let mut launch = fill.record((Out::new(&mut y, &[3])?,))?;
//!     drop(y);
//!     launch.run()
//! }
//! ```
//!
//! Handles are cheap to clone, keep what they were made from alive, and may be shared by threads.

mod arguments;
mod bundle;
mod device;
mod element;
mod error;
mod ffi;
mod handle;
mod kernel;
mod runtime;
mod share;
mod tensor;

pub use arguments::{Argument, Arguments, Omitted};
pub use bundle::BundleBuilder;
pub use device::{Buffer, Device, Stream};
pub use element::{Bf16, Bool, DType, Element, F4E2M1x2, I4x2, U4x2, F16, F8E4M3, F8E5M2};
pub use error::{Error, ErrorCode, Result};
pub use kernel::{Kernel, Launch, Plan};
pub use runtime::{Module, Runtime};
pub use share::{Regions, Share};
pub use tensor::{In, InOut, Out, Placeholder, Storage};
