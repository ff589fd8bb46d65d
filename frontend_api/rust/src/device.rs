use std::ffi::c_void;
use std::marker::PhantomData;
use std::{mem, ptr};

use crate::error::check;
use crate::handle::{copy_text, Borrowed, Owned};
use crate::{ffi, Element, Error, ErrorCode, Result, Runtime};

/// Where kernels run.
#[derive(Clone, Debug)]
pub struct Device {
    pub(crate) device: Borrowed<ffi::tb_device>,
    pub(crate) runtime: Runtime,
}

impl Device {
    pub(crate) fn new(device: Borrowed<ffi::tb_device>, runtime: Runtime) -> Self {
        Self { device, runtime }
    }

    fn info(&self) -> &ffi::tb_device_info {
        // SAFETY: it lives as long as the runtime.
        unsafe { &*ffi::tb_device_get_info(self.device.0) }
    }

    /// Such as "cuda:0".
    pub fn name(&self) -> String {
        // SAFETY: the info's strings live as long as it does.
        unsafe { copy_text(self.info().name) }
    }

    /// Such as "sm_90".
    pub fn arch(&self) -> String {
        // SAFETY: the info's strings live as long as it does.
        unsafe { copy_text(self.info().arch) }
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let size = mem::size_of_val(values);
        // SAFETY: the buffer keeps the device alive.
        let buffer = unsafe {
            Owned::new(
                |out| ffi::tb_buffer_create(self.device.0, size, out),
                ffi::tb_buffer_destroy,
            )?
        };
        let mut buffer =
            Buffer { buffer, device: self.clone(), len: values.len(), elements: PhantomData };
        buffer.write(values)?;
        Ok(buffer)
    }

    /// Waits for the work on all of its streams, then gives a pending fault.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the device is live.
        unsafe { check(ffi::tb_device_synchronize(self.device.0)) }
    }

    /// Gives a pending fault, without waiting.
    pub fn poll_fault(&self) -> Result<()> {
        // SAFETY: the device is live.
        unsafe { check(ffi::tb_device_poll_fault(self.device.0)) }
    }
}

/// Values in a device's memory. Copies wait for the launches before them on the default stream.
#[derive(Debug)]
pub struct Buffer<T: Element> {
    buffer: Owned<ffi::tb_buffer>,
    device: Device,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Replaces all of its values.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        if values.len() != self.len {
            let message = format!("{} values cannot fill a buffer of {}", values.len(), self.len);
            return Err(Error::new(ErrorCode::Type, message));
        }
        let (source, size) = (values.as_ptr().cast(), mem::size_of_val(values));
        // SAFETY: the copy has finished on return.
        unsafe { check(ffi::tb_buffer_write(self.buffer.get(), ptr::null_mut(), 0, source, size)) }
    }

    /// Copies its values to the host. A fault of a launch before it is given instead.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![T::default(); self.len];
        let (size, destination) = (mem::size_of_val(&values[..]), values.as_mut_ptr().cast());
        // SAFETY: the copy has finished on return, and any bits are a `T`.
        unsafe {
            check(ffi::tb_buffer_read(self.buffer.get(), ptr::null_mut(), 0, destination, size))?
        };
        self.device.poll_fault()?;
        Ok(values)
    }

    pub(crate) fn data(&self) -> *mut T {
        // SAFETY: the buffer is live.
        unsafe { ffi::tb_buffer_data(self.buffer.get()).cast() }
    }

    pub(crate) fn memory(&self) -> ffi::tb_memory {
        self.device.info().memory
    }
}

/// A vendor's stream. The default is the device's default stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stream(usize);

impl Stream {
    /// # Safety
    /// `handle`, such as a `CUstream`, must be a stream of the device that launches go to, for as
    /// long as they do. A launch on it outlasts its borrows, so the caller must order it before any
    /// other use of its buffers.
    pub unsafe fn from_raw(handle: *mut c_void) -> Self {
        Self(handle as usize)
    }

    pub(crate) fn to_c(self) -> ffi::tb_stream {
        self.0 as ffi::tb_stream
    }
}
