//! Ownership of the library's objects and strings.

use std::ffi::{c_char, CStr, CString};
use std::ptr;

use crate::error::{check, Error, ErrorCode, Result};
use crate::ffi::Status;

/// An object that is destroyed with this. Declare it before what it was made from, because fields
/// are dropped in order.
#[derive(Debug)]
pub struct Owned<T> {
    object: *mut T,
    destroy: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    /// # Safety
    /// `create` is a call of the library that gives an object which `destroy` takes.
    pub unsafe fn new(
        create: impl FnOnce(&mut *mut T) -> Status,
        destroy: unsafe extern "C" fn(*mut T),
    ) -> Result<Self> {
        let mut object = ptr::null_mut();
        // SAFETY: the status is the library's, by the contract above.
        unsafe { check(create(&mut object))? };
        Ok(Self { object, destroy })
    }

    pub fn get(&self) -> *mut T {
        self.object
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the object's one owner.
        unsafe { (self.destroy)(self.object) }
    }
}

/// An object that another owns, and that is kept beside a handle of that owner.
#[derive(Debug)]
pub struct Borrowed<T>(pub *const T);

impl<T> Clone for Borrowed<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

// SAFETY: no object of the library belongs to a thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: a const handle may be used by many threads, and `&self` methods make only such calls.
unsafe impl<T> Sync for Owned<T> {}
// SAFETY: as for `Owned`.
unsafe impl<T> Send for Borrowed<T> {}
// SAFETY: as for `Owned`.
unsafe impl<T> Sync for Borrowed<T> {}

/// # Safety
/// `text` is a live C string.
pub unsafe fn copy_text(text: *const c_char) -> String {
    // SAFETY: by the contract above.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

pub fn c_string(name: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(name).map_err(|_| Error::new(ErrorCode::Type, "a name holds a NUL".into()))
}
